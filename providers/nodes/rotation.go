package nodes

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// endPhase has one thing to do: once every API server writes with a new encryption key, it has them write each Secret again.
func (p *Provider) endPhase(ctx context.Context, step schemas.Step) error {
	rotation, err := schemas.Decode[kinds.Rotation](step.After)
	if err != nil || rotation.Keys[kinds.EncryptionKey].Phase != kinds.UseNew {
		return err
	}
	server, err := p.currentAPI(ctx)
	if err != nil {
		return err
	}
	return server.rewriteSecrets(ctx, step)
}

func (a api) rewriteSecrets(ctx context.Context, monitor schemas.Monitor) error {
	for page, done := (metav1.ListOptions{Limit: 200}), 0; ; {
		if err := proceed(ctx, monitor); err != nil {
			return err
		}
		list, err := a.CoreV1().Secrets("").List(ctx, page)
		if err != nil {
			return err
		}
		_, err = each(ctx, list.Items, func(ctx context.Context, secret corev1.Secret) (*corev1.Secret, error) {
			written, err := a.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{})
			if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
				return written, nil // whoever was first has written it with the new key
			}
			// The server's own words may quote the data.
			return nil, fmt.Errorf("the Secret %s/%s could not be written again: %s", secret.Namespace, secret.Name, apierrors.ReasonForError(err))
		})
		done += len(list.Items)
		monitor.Progress(fmt.Sprintf("%d Secrets are written with the current key", done))
		if page.Continue = list.Continue; err != nil || page.Continue == "" {
			return err
		}
	}
}
