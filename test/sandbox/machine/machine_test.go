//go:build e2e

package machine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const dropped = "timed out"

func TestTheFirewallDeniesWhatNoRuleAllows(t *testing.T) {
	w := newWorld(t)
	w.boot(machine{name: "a", address: "10.0.0.2"},
		machine{name: "b", address: "10.0.0.3", nic: `,"accessConfigs":[{}]`})
	w.sees("a", get+"b/cgi-bin/who", dropped)

	w.allow("from-a", `"sourceTags":["a"]`)
	w.sees("a", get+"b/cgi-bin/who", "b 10.0.0.2 10.0.0.3")
	w.sees("b", get+"a/cgi-bin/who", dropped)

	w.allow("caller", `"sourceRanges":["203.0.113.0/24","203.0.113.10"]`)
	w.fetches(fmt.Sprintf("http://%s/cgi-bin/who", w.instance("b").ExternalIP), "b 203.0.113.10 10.0.0.3")

	w.call("POST", global+"firewalls",
		`{"name":"no-egress",`+onNet+`,"direction":"EGRESS","denied":[{"IPProtocol":"all"}]}`)
	w.sees("a", get+"b/cgi-bin/who", dropped)
	w.sees("a", metadata+"name", "a")
}

func TestAGuestUsesOnlyTheAddressesThatItWasGiven(t *testing.T) {
	w := newWorld(t)
	w.allow("inside", `"sourceRanges":["10.0.0.0/8"]`)
	w.boot(
		machine{
			name: "a", address: "10.0.0.2",
			nic: `,"aliasIpRanges":[{"subnetworkRangeName":"pods","ipCidrRange":"10.4.1.0/24"}]`,
		},
		machine{name: "b", address: "10.0.0.3", more: `,"canIpForward":true`})
	w.sees("b", get+"10.4.1.7/cgi-bin/who", "a 10.0.0.3 10.4.1.7") // the guest agent's local route
	w.sees("a", `printf '[IpForwarding]\nip_aliases = false\n' >/etc/default/instance_configs.cfg
		systemctl restart google-guest-agent-manager && ip route flush table local proto 66 && echo done`, "done")
	const routes = `echo "routes: $(ip route show table local proto 66)."`
	w.sees("a", routes, "10.4.1.0/24") // the plugin has outlived its unit, and knows nothing of the setting
	w.sees("a", "ggactl_plugin coreplugin restart && echo done", "done")
	w.sees("a", routes, "routes: .")

	for name, block := range map[string]string{"a": "10.9.1", "b": "10.9.2"} {
		w.call("POST", global+"routes",
			fmt.Sprintf(`{"name":%q,%s,"destRange":"%s.0/24","nextHopInstance":"zones/us-central1-a/instances/%[1]s"}`,
				name, onNet, block))
		w.sees(name, "ip address replace "+block+".1 dev lo && echo done", "done")
	}
	w.sees("a", get+"10.9.2.1/cgi-bin/who", "b 10.0.0.2 10.9.2.1")
	w.sees("b", get+"10.9.1.1/cgi-bin/who", dropped)
	w.sees("a", get+"--interface 10.9.1.1 10.0.0.3/cgi-bin/who", dropped)
}

func TestABalancerKeepsBothAddressesAndHasTheHairpin(t *testing.T) {
	w := newWorld(t)
	w.allow("clients", `"sourceRanges":["10.0.0.0/24","203.0.113.10","35.191.0.0/16","209.85.152.0/22"]`)
	w.boot(machine{name: "a", address: "10.0.0.2"}, machine{name: "b", address: "10.0.0.3"},
		machine{name: "c", address: "10.0.0.4"})
	w.call("POST", zone+"instanceGroups", `{"name":"web",`+onNet+`}`)
	w.call("POST", zone+"instanceGroups/web/addInstances",
		`{"instances":[{"instance":"zones/us-central1-a/instances/a"},{"instance":"zones/us-central1-a/instances/b"}]}`)
	w.call("POST", region+"healthChecks",
		`{"name":"web","type":"HTTP","httpHealthCheck":{"port":80,"requestPath":"/cgi-bin/who"}}`)
	for name, more := range map[string]string{"external": "", "internal": `,` + inSub + `,"IPAddress":"10.0.0.100"`} {
		common := fmt.Sprintf(`"name":%q,"loadBalancingScheme":%q`, name, strings.ToUpper(name))
		w.call("POST", region+"backendServices",
			`{`+common+`,"protocol":"TCP","healthChecks":["regions/us-central1/healthChecks/web"],
			"backends":[{"group":"zones/us-central1-a/instanceGroups/web","balancingMode":"CONNECTION"}]}`)
		w.call("POST", region+"forwardingRules",
			`{`+common+`,"IPProtocol":"TCP","ports":["80"],"backendService":"regions/us-central1/backendServices/`+
				name+`"`+more+`}`)
	}
	const who = get + "10.0.0.100/cgi-bin/who"
	w.sees("c", who, "a 10.0.0.4 10.0.0.100")
	w.sees("c", who, "b 10.0.0.4 10.0.0.100")

	w.sees("a", "rm -f /www/cgi-bin/who && echo done", "done")
	w.sees("c", "for i in 1 2 3 4; do "+who+"; done", strings.Repeat("b 10.0.0.4 10.0.0.100\n", 4))
	w.sees("a", "for i in 1 2; do "+who+"; done 2>&1 | grep -c 404", "2")
	for _, b := range w.Cloud.Balancers() {
		if b.Scheme == "EXTERNAL" {
			w.fetches(fmt.Sprintf("http://%s/cgi-bin/who", b.Address), "b 203.0.113.10 240.")
		}
	}
}

func TestGoogleAnswersOnlyAMachineWithAWayThereAndAGrant(t *testing.T) {
	w := newWorld(t)
	w.call("POST", project+"/secrets?secretId=key", `{"replication":{"automatic":{}}}`)
	w.call("POST", project+"/secrets/key:addVersion", `{"payload":{"data":"c2VjcmV0"}}`)
	w.boot(machine{name: "a", address: "10.0.0.2"})
	const anonymous = get + "https://secretmanager.googleapis.com" + project + "/secrets/key/versions/1:access"
	const access = anonymous +
		` -H "Authorization: Bearer $(` + metadata + `service-accounts/default/token | jq -r .access_token)"`
	w.sees("a", access, dropped)

	w.call("POST", region+"subnetworks/sub/setPrivateIpGoogleAccess", `{"privateIpGoogleAccess":true}`)
	w.sees("a", anonymous, "401")
	w.sees("a", access, "403")
	w.call("POST", project+"/secrets/key:setIamPolicy",
		`{"policy":{"bindings":[{"role":"roles/secretmanager.secretAccessor","members":["serviceAccount:`+account+
			`"]}]}}`)
	w.sees("a", access, "c2VjcmV0")
	w.sees("a", get+"mirror.sandbox.test", dropped)

	w.sees("a", "for i in {1..11}; do "+metadata+"guest-attributes/test/key -X PUT -d written; done", "429")
	w.fetches(w.URL+zone+"instances/a/getGuestAttributes?variableKey=test/key", "written")
	w.Cloud.SetConstraint("demo-project", cloud.NoGuestAttributes, true)
	w.fetches(w.URL+zone+"instances/a/getGuestAttributes?variableKey=test/key",
		`"code":412,"message":"Constraint constraints/compute.disableGuestAttributesAccess violated`)
}

func TestDisksOutliveMachinesAndNothingOutlivesTheSandbox(t *testing.T) {
	w := newWorld(t)
	w.call("POST", zone+"disks", `{"name":"data","sizeGb":"10"}`)
	a := machine{
		name: "a", address: "10.0.0.2", disks: `,{"source":"zones/us-central1-a/disks/data","deviceName":"data"}`,
	}
	const disk = "/dev/disk/by-id/google-data"
	w.boot(a)
	w.sees("a", "mkfs.ext4 -q "+disk+
		" && mount "+disk+" /mnt && echo kept >/mnt/file && echo boot >/file && touch /run/file && echo done", "done")
	w.call("POST", zone+"disks/data/resize", `{"sizeGb":"11"}`)
	w.sees("a", "blockdev --getsize64 "+disk, fmt.Sprint(11<<30))
	w.sees("a", "systemd-run --property StandardOutput=journal+console echo from a unit && echo done", "done")
	w.fetches(w.URL+zone+"instances/a/serialPort", "]: from a unit")

	if err := w.Machines.Kill("a"); err != nil {
		t.Fatal(err)
	}
	w.call("POST", zone+"instances/a/reset", "")
	w.sees("a", "test ! -e /run/file && "+get+"127.0.0.1/cgi-bin/who >/dev/null && cat /file", "boot")
	w.fetches(w.URL+zone+"instances/a/serialPort", "startup-script: serving")

	w.call("DELETE", zone+"instances/a", "")
	w.boot(a)
	w.sees("a", "test ! -e /file && mount "+disk+" /mnt && cat /mnt/file", "kept")

	w.sees("a", "umount /mnt && echo done", "done")
	w.call("POST", zone+"instances/a/detachDisk?deviceName=data", "")
	w.sees("a", "echo /dev/sd* /dev/disk/by-id/*", "/dev/sd* /dev/disk/by-id/*")
	w.call("POST", zone+"instances/a/attachDisk", `{"source":"zones/us-central1-a/disks/data","deviceName":"again"}`)
	w.sees("a", "mount /dev/disk/by-id/google-again /mnt && cat /mnt/file", "kept")

	pid := "/proc/" + w.call("GET", "/sandbox/machine/pid?instance=a", "")
	cgroups, err := os.ReadFile(pid + "/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	w.sees("a", "cd /sys/fs/cgroup; cat cgroup.controllers || ls", "cpuset")
	name := filepath.Base(w.Dir)
	if !strings.Contains(string(cgroups), name) {
		t.Errorf("the guest's cgroups are not named after %s:\n%s", name, cgroups)
	}
	w.sees("a", `cd /sys/fs/cgroup; if [ -d freezer ]; then
		mkdir freezer/cold && { sleep 1h >/dev/null 2>&1 & echo $! >freezer/cold/tasks; } && sleep 1 &&
		echo FROZEN >freezer/cold/freezer.state; fi && echo done`, "done")
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	for _, pattern := range []string{pid, w.Dir, "/sys/fs/cgroup/" + name + "-*", "/sys/fs/cgroup/*/" + name + "-*"} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
	w.eventually(func() error {
		loops, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
		for _, loop := range loops {
			if file, _ := os.ReadFile(loop); strings.HasPrefix(string(file), w.Dir) {
				return fmt.Errorf("%s still holds %s", loop, file)
			}
		}
		return nil
	})
}

func TestACommandWaitsUntilItsGuestHasLeftTheHostsFiles(t *testing.T) {
	w, first := newWorld(t), make(chan string, 1)
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			if cmd, err := w.Machines.Command(t.Context(), "early", "cat", "/etc/hostname"); err == nil {
				out, _ := cmd.CombinedOutput()
				first <- string(out)
				return
			}
		}
	}()
	w.boot(machine{name: "early", address: "10.0.0.2"})
	if got := <-first; got != "early\n" {
		t.Errorf("the first command saw the host name %q", got)
	}
}
