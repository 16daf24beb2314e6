package gce

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// owner writes and recognises the owner's mark: the cluster's name and unique id, in a description or in labels.
type owner schemas.Owner

const (
	markPrefix   = "Managed by Slipway: cluster="
	clusterLabel = "slipway-cluster"
	uidLabel     = "slipway-uid"
)

func (o owner) mark() string { return markPrefix + o.Cluster + " uid=" + o.UID }

// describe puts the mark below a user's description.
func (o owner) describe(text string) string {
	if text == "" {
		return o.mark()
	}
	return text + "\n" + o.mark()
}

// splitMark splits a description into the user's text and any cluster's mark.
func splitMark(description string) (text, mark string) {
	start := strings.LastIndex(description, "\n") + 1
	if !strings.HasPrefix(description[start:], markPrefix) {
		return description, ""
	}
	return description[:max(start-1, 0)], description[start:]
}

// markOf returns the owner that a description names.
func markOf(description string) schemas.Owner {
	_, mark := splitMark(description)
	cluster, uid, _ := strings.Cut(strings.TrimPrefix(mark, markPrefix), " uid=")
	return schemas.Owner{Cluster: cluster, UID: uid}
}

// owns reports whether an object has our mark, or the unique id that state recorded.
func (o owner) owns(description, uid string, recorded schemas.Attrs) bool {
	_, mark := splitMark(description)
	return o.UID != "" && mark == o.mark() || uid != "" && uid == recorded.Text("uid")
}

func (o owner) labels() map[string]string {
	return map[string]string{clusterLabel: o.Cluster, uidLabel: o.UID}
}

func markOfLabels(labels map[string]string) schemas.Owner {
	return schemas.Owner{Cluster: labels[clusterLabel], UID: labels[uidLabel]}
}

func (o owner) ownsLabels(labels map[string]string) bool {
	return o.UID != "" && markOfLabels(labels) == schemas.Owner(o)
}

func (s *step) errNameTaken() error {
	return fmt.Errorf("%s already exists and does not bear the mark of cluster %q, so it is left alone: "+
		"import it, delete it, or choose another name", s.ID, s.owner.Cluster)
}

func (s *step) errGone() error {
	return fmt.Errorf("%s was deleted after the plan was made: plan again", s.ID)
}

func (s *step) errReplacedByOther() error {
	return fmt.Errorf("%s is now another object, which does not bear the mark of cluster %q, so it is left alone: "+
		"plan again", s.ID, s.owner.Cluster)
}

func (s *step) warnReplacedByOther() {
	s.Warn(fmt.Sprintf("%s is now another object, which does not bear the mark of cluster %q, so it is left alone",
		s.ID, s.owner.Cluster))
}

// leaveAlone ends a step that has met someone else's object. Only a deletion has then succeeded.
func (s *step) leaveAlone() error {
	switch s.Action {
	case schemas.Create:
		return s.errNameTaken()
	case schemas.Delete:
		s.warnReplacedByOther()
		return nil
	default:
		return s.errReplacedByOther()
	}
}
