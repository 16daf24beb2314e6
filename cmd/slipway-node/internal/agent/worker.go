package agent

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/host"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/join"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/kube"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	// joinedMark holds the digest of the kubelet's configuration. It is in the kubelet's folder so that both are lost
	// together, as they are when a stop wipes a local SSD.
	joinedMark   = "/var/lib/kubelet/slipway-joined"
	kubeletPatch = node.PatchesDir + "/kubeletconfiguration+merge.yaml"
	kubeconfig   = node.KubernetesDir + "/kubelet.conf"
)

const kubeconfigText = `apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: cluster, user: node}}]
clusters: [{name: cluster, cluster: {server: "https://%s", certificate-authority-data: %q}}]
users: [{name: node, user: {client-certificate: %[3]q, client-key: %[3]q}}]
`

func (a *attempt) bootWorker(ctx context.Context) error {
	credentials := fmt.Sprintf(kubeconfigText, a.config.APIEndpoint, a.config.CACert, join.CertificateFile)
	for name, text := range map[string]string{
		node.KubeadmFile: a.metadata[node.KubeadmKey],
		// kubeadm join downloads the cluster's configuration for the kubelet, and so takes a pool's own as a patch.
		kubeletPatch: a.metadata[node.KubeletKey],
		kubeconfig:   credentials, node.DiscoveryFile: credentials,
	} {
		if err := a.Root.Write(name, []byte(text), 0o600); err != nil {
			return err
		}
	}
	applicant := join.Applicant{
		Google: a.Google, Dial: a.Host.Dial, Root: a.Root, Config: a.config, Name: a.name, Token: a.joinToken,
	}
	joinedWith, wanted := a.Root.Text(joinedMark), fmt.Sprintf("%x", sha256.Sum256([]byte(a.metadata[node.KubeletKey])))
	// A machine that has joined starts without the API. But a kubelet exits if its certificate has expired.
	rebooted := joinedWith != "" && a.certificateLasts(time.Minute)
	if !rebooted {
		a.reports.enter(node.Joining, "")
		if err := applicant.Obtain(ctx); err != nil {
			return err
		}
	}
	var err error
	if joinedWith == "" {
		err = a.joinCluster(ctx)
	} else {
		err = a.startKubelet(ctx, joinedWith != wanted)
	}
	if err != nil {
		return err
	}
	if err := a.Root.Write(joinedMark, []byte(wanted), 0o644); err != nil {
		return err
	}
	if err := retry.For(ctx, 2*time.Minute, "waiting for the kubelet",
		func() error { return a.kubeletAnswers(ctx) }); err != nil {
		return err
	}
	go applicant.KeepRenewed(a.life, rebooted)
	return nil
}

func (a *attempt) joinToken(ctx context.Context) (string, error) {
	token, err := a.secret(ctx, "JOIN_TOKEN_SECRET", a.config.JoinTokenSecret)
	return strings.TrimSpace(string(token)), err
}

func (a *attempt) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(a.Root.Path(join.CertificateFile), a.Root.Path(join.CertificateFile))
	return &pair, err
}

func (a *attempt) certificateLasts(d time.Duration) bool {
	pair, err := a.certificate(nil)
	return err == nil && time.Until(pair.Leaf.NotAfter) > d
}

func (a *attempt) startKubelet(ctx context.Context, reconfigure bool) error {
	a.reports.enter(node.Starting, "")
	if flags := a.Root.Text(kubeadmFlagsFile); flags != "" {
		if err := a.Root.Write(kubeadmFlagsFile, []byte(withRegistration(flags, a.config)), 0o644); err != nil {
			return err
		}
	}
	if err := a.Host.Kubelet(ctx, host.Start); err != nil || !reconfigure {
		return err
	}
	if err := retry.For(ctx, 10*time.Minute, "updating the kubelet's configuration", func() error {
		return a.Host.Kubeadm(ctx, "upgrade", "node", "phase", "kubelet-config", "--patches", node.PatchesDir)
	}); err != nil {
		return err
	}
	return a.Host.Kubelet(ctx, host.Restart)
}

// joinCluster runs `kubeadm join` with the node's own certificate, which the kubelet then keeps.
func (a *attempt) joinCluster(ctx context.Context) error {
	api := kube.New(a.Host.Dial, a.config.APIEndpoint, a.caPEM, kube.Credential{Certificate: a.certificate})
	var served struct{ GitVersion string }
	// kubeadm would wait for minutes without saying why.
	if err := retry.For(ctx, 15*time.Minute, "reaching the API", func() (err error) {
		for _, name := range []string{"kubeadm-config", "kubelet-config"} {
			if _, err := kube.Get[kube.Object](ctx, api,
				"/api/v1/namespaces/kube-system/configmaps/"+name); err != nil {
				return err
			}
		}
		served, err = kube.Get[struct{ GitVersion string }](ctx, api, "/version")
		return err
	}); err != nil {
		return err
	}
	// A pool that stays behind joins with the control plane's kubeadm, since an older one may refuse its configuration.
	if semver.MajorMinor(served.GitVersion) != semver.MajorMinor(a.config.KubernetesVersion) {
		if err := a.Host.InstallKubeadm(ctx, a.config, served.GitVersion); err != nil {
			return err
		}
	}
	var ours []string
	for _, name := range []string{node.CACertFile, kubeconfig} {
		ours = append(ours, "FileAvailable-"+strings.ReplaceAll(name, "/", "-"))
	}
	return retry.For(ctx, 15*time.Minute, "kubeadm join", func() error {
		if err := a.Host.Kubelet(ctx, host.Stop); err != nil {
			return err
		}
		if err := a.Root.Remove(node.KubernetesDir + "/bootstrap-kubelet.conf"); err != nil {
			return err
		}
		err := a.Host.Kubeadm(ctx, "join", "--config", node.KubeadmFile, "--node-name", a.name,
			"--ignore-preflight-errors", strings.Join(ours, ","))
		if err != nil && kubeadmRefusal.MatchString(err.Error()) {
			return retry.Permanent(err)
		}
		return err
	})
}

// kubeadmRefusal matches what kubeadm says of a machine that fails a preflight check, or of settings that it cannot
// use.
var kubeadmRefusal = regexp.MustCompile(`\[ERROR |Invalid value|unmarshal|patch`)

func (a *attempt) kubeletAnswers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:10248/healthz", nil)
	if err != nil {
		return err
	}
	reply, err := a.Google.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("its health check answers %s", reply.Status)
	}
	return nil
}
