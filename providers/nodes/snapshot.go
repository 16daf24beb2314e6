package nodes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// transferTimeout covers moving a snapshot of etcd's largest size.
const transferTimeout = 15 * time.Minute

// errNotUploaded is in the error of a snapshot that is safe on its machine's boot disk, and nowhere else.
var errNotUploaded = errors.New("the snapshot is only on the machine's boot disk")

// snapshot has one member take a snapshot. It returns the object's name, if that member has a bucket.
func (p *Provider) snapshot(ctx context.Context, monitor schemas.Monitor, id string) (object string, err error) {
	object, err = p.askWithin(ctx, monitor, transferTimeout, id, "snapshot")
	if err != nil && strings.Contains(err.Error(), "not uploaded: ") {
		err = fmt.Errorf("%w: %w", errNotUploaded, err)
	}
	return object, err
}
