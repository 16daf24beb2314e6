package gce

import (
	"context"
	"fmt"
	"regexp"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.ImageKind, func(*Provider) handler { return imagePins{} })
}

// imagePins handles the image that a family was resolved to. A pin exists only in state.
type imagePins struct{}

func (imagePins) observe(ctx context.Context, v *view, q schemas.Query) (seen schemas.Observation, err error) {
	if q.Recorded && q.Attrs.Text("image") != "" { // an unfinished create may have no image yet
		seen = schemas.Observation{Exists: true, Ours: true, Attrs: q.Attrs}
		if !q.Predict {
			return seen, nil
		}
	}
	image, err := readOnce(v, "image "+q.ID, func() (string, error) { return v.resolveImage(ctx, q.ID) })
	seen.Predicted = schemas.Attrs{"image": schemas.String(image)}
	return seen, err
}

func (imagePins) create(ctx context.Context, s *step) (attrs schemas.Attrs, err error) {
	pin := kinds.Image{Source: s.ID, Image: s.After.Text("image")}
	if pin.Image == "" {
		if pin.Image, err = s.resolveImage(ctx, s.ID); err != nil {
			return nil, err
		}
	}
	return attrsOf(pin), nil
}

func (h imagePins) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	return h.create(ctx, s)
}

func (imagePins) delete(context.Context, *step) error { return nil }

var imageSource = regexp.MustCompile(`^projects/([^/]+)/global/images/(family/)?([^/]+)$`)

func (p *Provider) resolveImage(ctx context.Context, source string) (string, error) {
	m := imageSource.FindStringSubmatch(source)
	if m == nil {
		return "", fmt.Errorf("%q is not an image: write projects/PROJECT/global/images/family/FAMILY "+
			"or projects/PROJECT/global/images/NAME", source)
	}
	var (
		at    = ref{project: m[1], collection: "images", name: m[3]}
		what  = "image"
		image *pb.Image
		err   error
	)
	if m[2] == "" {
		image, err = read(ctx, p, at, "get", p.images.Get, &pb.GetImageRequest{})
	} else {
		what = "image family"
		image, err = read(ctx, p, at, "getFromFamily", p.images.GetFromFamily, &pb.GetFromFamilyImageRequest{})
	}
	if classify(err) == notFound {
		return "", fmt.Errorf("project %s has no %s %q: `gcloud compute images list --project %s` shows what it has",
			at.project, what, at.name, at.project)
	}
	if err != nil {
		return "", err
	}
	return at.sibling("images", image.GetName()).String(), nil
}
