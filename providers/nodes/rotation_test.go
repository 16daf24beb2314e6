package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

func secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func (c *cluster) secretUpdates() (n int) {
	for _, action := range c.api.Actions() {
		if action.Matches("update", "secrets") {
			n++
		}
	}
	return n
}

func TestSecretsAreRewrittenOnceTheNewEncryptionKeyIsUsed(t *testing.T) {
	conflict := apierrors.NewConflict(corev1.Resource("secrets"), "a", errors.New("changed"))
	for _, tc := range []struct {
		name, key string
		phase     int64
		updateErr error
		interrupt bool
		rewrites  int
		err       string
	}{
		{name: "every page", key: kinds.EncryptionKey, phase: kinds.UseNew, rewrites: 2},
		{name: "not before", key: kinds.EncryptionKey, phase: kinds.TrustBoth},
		{name: "not after", key: kinds.EncryptionKey, phase: kinds.DropOld},
		{name: "not for another key", key: "ca", phase: kinds.UseNew},
		{name: "a conflict will do", key: kinds.EncryptionKey, phase: kinds.UseNew, updateErr: conflict, rewrites: 2},
		{name: "an interrupt", key: kinds.EncryptionKey, phase: kinds.UseNew, interrupt: true, err: "context canceled"},
		{
			name: "a refusal does not quote the data", key: kinds.EncryptionKey, phase: kinds.UseNew, rewrites: 1,
			updateErr: apierrors.NewBadRequest("hunter2 is too short"),
			err:       "the Secret default/a could not be written again: BadRequest",
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.add(secret("a"), secret("b"))
			c.api.PrependReactor("list", "secrets", func(action k8stesting.Action) (bool, runtime.Object, error) {
				if action.(k8stesting.ListActionImpl).ListOptions.Continue == "b" {
					return true, &corev1.SecretList{Items: []corev1.Secret{*secret("b")}}, nil
				}
				more := metav1.ListMeta{Continue: "b"}
				return true, &corev1.SecretList{ListMeta: more, Items: []corev1.Secret{*secret("a")}}, nil
			})
			if tc.updateErr != nil {
				c.faults["update secrets"] = tc.updateErr
			}
			if tc.interrupt {
				c.interrupt()
			}
			rotation := kinds.Rotation{Keys: map[string]kinds.Phase{tc.key: {Generation: 2, Phase: tc.phase}}}
			err := c.apply(c.step(kinds.Rotation{}, rotation))
			wantEqual(c, "the error", fmt.Sprint(err), cmp.Or(tc.err, "<nil>"))
			wantEqual(c, "the rewrites", c.secretUpdates(), tc.rewrites)
		})
	}
}
