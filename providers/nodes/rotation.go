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

// applyRotation ends a phase of a rotation. Only one phase needs work here: once every API server writes with a new
// encryption key, each Secret is written again.
func (p *Provider) applyRotation(ctx context.Context, step schemas.Step) error {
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
		if err := checkInterrupt(ctx, monitor); err != nil {
			return err
		}
		list, err := a.CoreV1().Secrets("").List(ctx, page)
		if err != nil {
			return err
		}
		err = parallelDo(ctx, list.Items, a.rewriteSecret)
		done += len(list.Items)
		monitor.Progress(fmt.Sprintf("%d Secrets are written with the current key", done))
		if page.Continue = list.Continue; err != nil || page.Continue == "" {
			return err
		}
	}
}

func (a api) rewriteSecret(ctx context.Context, secret corev1.Secret) error {
	_, err := a.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{})
	// After a conflict, the other writer has stored it with the new key.
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	// Give only the reason, because the server's message may quote the data.
	return fmt.Errorf("the Secret %s/%s could not be written again: %s",
		secret.Namespace, secret.Name, apierrors.ReasonForError(err))
}
