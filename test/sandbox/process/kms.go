package process

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	kms "k8s.io/kms/apis/v2"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

const kmsManifest = manifests + "/kms-plugin.yaml"

// kmsPlugin stands in for Google's plugin. Each call needs the machine's grant on the key.
type kmsPlugin struct {
	kms.UnimplementedKeyManagementServiceServer
	machine *machine
	key     string
}

// startKMS serves the sockets that the plugin's static pod would, until ctx ends.
func (r *replica) startKMS(ctx context.Context) error {
	data, err := os.ReadFile(r.path(kmsManifest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict(data, &pod); err != nil {
		return fmt.Errorf("%s: %w", kmsManifest, err)
	}
	if !pod.Spec.HostNetwork {
		return fmt.Errorf("%s: off its machine's network, the plugin has no credentials", kmsManifest)
	}
	configFile := r.path(encryptionFile)
	config, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	for _, container := range pod.Spec.Containers {
		args := map[string]string{}
		for _, arg := range container.Args {
			name, value, _ := strings.Cut(arg, "=")
			args[name] = value
		}
		plugin, socket := &kmsPlugin{machine: r.machine, key: args["--key-uri"]}, args["--path-to-unix-socket"]
		own := &staticPod{
			replica: r, name: "kms-plugin",
			spec: corev1.PodSpec{Containers: []corev1.Container{container}, Volumes: pod.Spec.Volumes},
		}
		if own.resolve(socket) != r.pods["kube-apiserver"].resolve(socket) {
			return fmt.Errorf("the KMS plugin and the API server do not share %s", socket)
		}
		if err := program.Retry(ctx, grantTimeout, func() error { _, err := plugin.cipher(); return err }); err != nil {
			return fmt.Errorf("using %s: %w", plugin.key, err)
		}
		// An abstract socket, since a path in the machine's folder may be too long for one.
		name := "@slipway-sandbox-" + r.site.Address + "-" + path.Base(socket)
		listener, err := net.Listen("unix", name)
		if err != nil {
			return err
		}
		server := grpc.NewServer()
		kms.RegisterKeyManagementServiceServer(server, plugin)
		go func() { _ = server.Serve(listener) }() // it ends with Stop
		context.AfterFunc(ctx, server.Stop)
		config = []byte(strings.ReplaceAll(string(config), "unix://"+socket, "unix:///"+name))
	}
	return os.WriteFile(configFile, config, 0o600)
}

func (p *kmsPlugin) cipher() (cipher.AEAD, error) {
	material, err := p.machine.host.cloud.UseKey(p.machine.Instance, p.key)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(material[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (p *kmsPlugin) Status(context.Context, *kms.StatusRequest) (*kms.StatusResponse, error) {
	_, err := p.cipher()
	return &kms.StatusResponse{Version: "v2", Healthz: "ok", KeyId: p.key}, err
}

func (p *kmsPlugin) Encrypt(_ context.Context, request *kms.EncryptRequest) (*kms.EncryptResponse, error) {
	aead, err := p.cipher()
	if err != nil {
		return nil, err
	}
	return &kms.EncryptResponse{Ciphertext: aead.Seal(nil, nil, request.Plaintext, nil), KeyId: p.key}, nil
}

func (p *kmsPlugin) Decrypt(_ context.Context, request *kms.DecryptRequest) (*kms.DecryptResponse, error) {
	aead, err := p.cipher()
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, request.Ciphertext, nil)
	return &kms.DecryptResponse{Plaintext: plain}, err
}
