package process

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

const manifests = "/etc/kubernetes/manifests"

// render has kubeadm write the static pods.
func (r *replica) render(ctx context.Context) error {
	config, err := r.kubeadmConfig()
	if err != nil {
		return fmt.Errorf("kubeadm-config: %w", err)
	}
	if err := r.write("/kubeadm.yaml", config); err != nil {
		return err
	}
	if err := os.MkdirAll(r.path(manifests), 0o700); err != nil {
		return err
	}
	// Only a dry run leaves this host's /etc/kubernetes alone.
	env := append([]string{"KUBEADM_INIT_DRYRUN_DIR=" + r.path(manifests)}, r.site.Env...)
	flag := "--config=" + r.path("/kubeadm.yaml")
	var group errgroup.Group
	group.Go(func() error { return r.kubeadm(ctx, r.tools, "validate", env, "config", "validate", flag) })
	group.Go(func() error {
		err := r.kubeadm(ctx, r.tools, "etcd", env, "init", "phase", "etcd", "local", "--dry-run", flag)
		if err != nil {
			return err
		}
		return r.kubeadm(ctx, r.tools, "control-plane", env, "init", "phase", "control-plane", "all", "--dry-run", flag)
	})
	return group.Wait()
}

// kubeadmConfig fills in what kubeadm would otherwise take from this host.
func (r *replica) kubeadmConfig() ([]byte, error) {
	var node, cluster map[string]any
	text := r.localize(r.Metadata["kubeadm-config"])
	if err := decode(text, "InitConfiguration", &node); err != nil {
		return nil, err
	}
	if err := decode(text, "ClusterConfiguration", &cluster); err != nil {
		return nil, err
	}
	if version := cluster["kubernetesVersion"]; version != r.env["KUBERNETES_VERSION"] {
		return nil, fmt.Errorf("kubernetesVersion is %v, but kube-env installs %s", version,
			r.env["KUBERNETES_VERSION"])
	}
	dir, _, _ := unstructured.NestedString(cluster, "etcd", "local", "dataDir")
	if !strings.HasPrefix(dir, "/mnt/etcd/") {
		return nil, fmt.Errorf("etcd.local.dataDir %q is not on the etcd disk, /mnt/etcd", dir)
	}
	address, _, _ := unstructured.NestedString(node, "localAPIEndpoint", "advertiseAddress")
	if address != "" && address != r.InternalIP.String() {
		return nil, fmt.Errorf("advertiseAddress is %s, but the machine has %s", address, r.InternalIP)
	}
	if cluster["certificatesDir"] == nil {
		cluster["certificatesDir"] = r.path(pki)
	}
	for field, value := range map[string]string{
		"localAPIEndpoint.advertiseAddress": r.InternalIP.String(),
		"nodeRegistration.name":             r.Name,
		"nodeRegistration.criSocket":        "unix:///run/containerd/containerd.sock",
	} {
		if err := unstructured.SetNestedField(node, value, strings.Split(field, ".")...); err != nil {
			return nil, err
		}
	}
	first, err := yaml.Marshal(node)
	if err != nil {
		return nil, err
	}
	second, err := yaml.Marshal(cluster)
	return bytes.Join([][]byte{first, second}, []byte("---\n")), err
}

// staticPod is a rendered manifest.
type staticPod struct {
	*replica
	name string
	spec corev1.PodSpec
	args []string // with paths and kubeconfigs made to work on this host
}

func (r *replica) loadPod(name string) (*staticPod, error) {
	data, err := os.ReadFile(r.path(path.Join(manifests, name+".yaml")))
	if err != nil {
		return nil, err
	}
	var pod corev1.Pod
	if err := yaml.Unmarshal(data, &pod); err != nil || len(pod.Spec.Containers) == 0 {
		return nil, fmt.Errorf("the manifest of %s has no container (%w)", name, err)
	}
	p := &staticPod{replica: r, name: name, spec: pod.Spec}
	for _, v := range pod.Spec.Volumes {
		if at := v.HostPath; at != nil && at.Type != nil && *at.Type == corev1.HostPathDirectoryOrCreate {
			if err := os.MkdirAll(r.path(strings.TrimPrefix(at.Path, r.path("/"))), 0o700); err != nil {
				return nil, err
			}
		}
	}
	for _, arg := range slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)[1:] {
		flag, value, _ := strings.Cut(arg, "=")
		if path.IsAbs(value) && flag != "--etcd-prefix" {
			file := p.resolve(value)
			if strings.HasSuffix(flag, "kubeconfig") {
				if file, err = p.rewriteKubeconfig(file); err != nil {
					return nil, fmt.Errorf("%s %s: %w", name, flag, err)
				}
			}
			arg = flag + "=" + file
		}
		p.args = append(p.args, arg)
	}
	return p, nil
}

// resolve returns the file on this host that the container sees at a path. It sees the machine's only through its
// volumes.
func (p *staticPod) resolve(file string) string {
	guest := func(file string) string { return path.Clean(strings.TrimPrefix(file, p.path("/"))) }
	file = guest(file)
	found, longest := "/not-mounted-in-"+p.name+file, 0
	for _, mount := range p.spec.Containers[0].VolumeMounts {
		rest, inside := strings.CutPrefix(file+"/", guest(mount.MountPath)+"/")
		i := slices.IndexFunc(p.spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && v.HostPath != nil
		})
		if length := len(guest(mount.MountPath)); inside && i >= 0 && length > longest {
			found, longest = path.Join(guest(p.spec.Volumes[i].HostPath.Path), rest), length
		}
	}
	return p.path(found)
}

func (p *staticPod) rewriteKubeconfig(file string) (string, error) {
	config, err := p.loadKubeconfig(file, p.resolve)
	if err != nil {
		return "", err
	}
	rewritten := filepath.Join(p.dir, p.name+"-"+filepath.Base(file))
	return rewritten, clientcmd.WriteToFile(*config, rewritten)
}

// loadKubeconfig points a kubeconfig at the private address, still verifying the name that it had.
func (r *replica) loadKubeconfig(file string, resolve func(string) string) (*clientcmdapi.Config, error) {
	config, err := clientcmd.LoadFromFile(file)
	if err != nil {
		return nil, err
	}
	if err := clientcmd.ResolveLocalPaths(config); err != nil {
		return nil, err
	}
	for _, reference := range clientcmd.GetConfigFileReferences(config) {
		if *reference != "" {
			*reference = resolve(*reference)
		}
	}
	for _, cluster := range config.Clusters {
		server, err := url.Parse(cluster.Server)
		if err != nil ||
			!slices.Contains([]string{"127.0.0.1", "localhost", r.InternalIP.String()}, server.Hostname()) {
			return nil, fmt.Errorf("the server %q is not this machine", cluster.Server)
		}
		if cluster.TLSServerName == "" {
			cluster.TLSServerName = server.Hostname()
		}
		server.Host = net.JoinHostPort(r.site.Address, server.Port())
		cluster.Server = server.String()
	}
	return config, clientcmd.Validate(*config)
}

// command returns the pod's command with some flags replaced.
func (p *staticPod) command(flags map[string]string, more ...string) program.Command {
	args := slices.DeleteFunc(slices.Clone(p.args), func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		_, replaced := flags[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		args = append(args, "--"+name+"="+flags[name])
	}
	return program.Command{
		Path: p.tools.Path(p.name), Args: append(args, more...), Env: p.site.Env,
		Log: filepath.Join(p.dir, p.name+".log"),
	}
}
