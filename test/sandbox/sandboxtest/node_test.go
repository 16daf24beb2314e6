package sandboxtest_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestPodsRunOnceTheirImagesAndVolumesExist(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", sandboxtest.APIServer(t, sandboxtest.WithNode))
	must(err)
	config.QPS = -1
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	pods := core.Pods("default")
	create := func(name, image string, volumes ...corev1.Volume) {
		spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}, Volumes: volumes}
		_, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec},
			metav1.CreateOptions{})
		must(err)
	}
	await := func(name, want string) {
		t.Helper()
		must(program.Retry(ctx, time.Minute, func() error {
			pod, err := pods.Get(ctx, name, metav1.GetOptions{})
			got := string(pod.Status.Phase)
			if apierrors.IsNotFound(err) {
				got = "gone"
			} else if s := pod.Status.ContainerStatuses; len(s) == 1 && s[0].State.Waiting != nil {
				got = s[0].State.Waiting.Reason
			}
			if got != want {
				return fmt.Errorf("pod %s is %q (error: %w), want %s", name, got, err, want)
			}
			return nil
		}))
	}

	create("plain", "web")
	create("broken", "web:missing")
	create("mounts", "web", corev1.Volume{
		Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "late"}},
	})
	await("plain", "Running")
	await("broken", "ImagePullBackOff")
	await("mounts", "ContainerCreating")

	_, err = core.Secrets("default").
		Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "late"}}, metav1.CreateOptions{})
	must(err)
	await("mounts", "Running")

	must(pods.Delete(ctx, "plain", metav1.DeleteOptions{}))
	await("plain", "gone")
}
