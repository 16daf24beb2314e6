package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const rerunAdvice = "to run it again, change its manifest or use --replace"

func isJob(live *liveObject) bool {
	return live.groupKind() == kinds.JobType
}

// outcomeOf returns "" for anything but a Job that has ended.
func outcomeOf(live *liveObject) string {
	if !isJob(live) {
		return ""
	}
	if complete, _ := live.condition("Complete"); complete == "True" {
		return kinds.JobComplete
	}
	if _, failed := failure(live); failed {
		return kinds.JobFailed
	}
	return ""
}

// failure reports whether a Job has failed. It counts FailureTarget too, which is set while the pods and their logs
// still exist.
func failure(job *liveObject) (message string, failed bool) {
	for _, name := range []string{"Failed", "FailureTarget"} {
		if status, message := job.condition(name); status == "True" {
			return message, true
		}
	}
	return "", false
}

func suspended(job schemas.Map) bool { return job.Bool("spec", "suspend") }

// whyJobUnready says why a Job that needs no change still blocks what depends on it, or returns "".
func whyJobUnready(live *liveObject, wanted schemas.Attrs) string {
	switch outcome := outcomeOf(live); {
	case !isJob(live), wanted.Text("timeout") == "", outcome == kinds.JobComplete:
		return ""
	case outcome == kinds.JobFailed:
		return "it has failed, and so fails the apply; " + rerunAdvice
	case suspended(live.Object):
		return ""
	}
	return "it has not completed"
}

// mayBeCollected reports whether a query is about a Job that has finished, so that Kubernetes may have deleted it. If
// apply did not wait for the Job, its outcome is unknown, and ttlSecondsAfterFinished is taken as enough.
func mayBeCollected(query schemas.Query) bool {
	if !query.Recorded || kinds.IdentityOf(query.Attrs).Type() != kinds.JobType {
		return false
	}
	if query.Attrs.Text("outcome") == kinds.JobComplete {
		return query.Pending == nil || query.Pending.Action == schemas.Update
	}
	job := kinds.ManifestOf(query.Attrs)
	return query.Pending == nil && job.At("spec", "ttlSecondsAfterFinished") != nil && !suspended(job) &&
		(query.Attrs["outcome"] == nil || query.Wanted.Text("timeout") == "")
}

// observeCollected reports a finished Job that Kubernetes has deleted as if it still existed as recorded.
func observeCollected(query schemas.Query) schemas.Observation {
	var note string
	if query.Wanted != nil && schemas.HasSecret(query.Attrs) {
		note = "not checked: whether its sensitive values have changed since it ran and was collected; " +
			"--replace runs it again"
	}
	return schemas.Observation{
		Exists: true, Ours: true, Attrs: query.Attrs, Note: note, Topic: schemas.Skipped,
		Effects: func(wanted schemas.Attrs) (effects schemas.Effects) {
			if wanted != nil && !schemas.Equal(query.Attrs["manifest"], wanted["manifest"]) {
				effects.Note = "it has finished and is gone, so it runs again"
			}
			return effects
		},
	}
}

// hasRun reports whether the step updates only the timeout of a finished Job, which then need not run again.
func (c *change) hasRun() bool {
	return c.step.Action == schemas.Update && mayBeCollected(schemas.Query{Attrs: c.step.Before, Recorded: true}) &&
		schemas.Equal(c.step.Before["manifest"], c.step.After["manifest"])
}

// awaitJob waits for a Job to end. It watches, and does not poll, since Kubernetes may delete a Job as soon as it ends.
func (c *change) awaitJob(ctx context.Context, job *liveObject) (outcome string, err error) {
	var failureLog string
	if outcomeOf(job) == "" && !suspended(job.Object) {
		err = c.step.Wait(ctx, func(interrupted context.Context) (err error) {
			ctx, cancel := context.WithTimeout(interrupted, c.timeout)
			defer cancel()
			if c.versions == nil {
				c.versions = c.watch(ctx, nil)
			}
			ticks := time.Tick(explainAfter)
			for c.progress("waiting for it to complete"); outcomeOf(job) == ""; {
				select {
				case <-ticks:
					c.progress(c.explain(ctx, job, "waiting for it to complete"))
					// Read the log now: a pod whose container restarts is deleted when its Job fails.
					failureLog = cmp.Or(c.failureLog(ctx, job), failureLog)
				case next, open := <-c.versions:
					if open {
						job = next
					} else if ctx.Err() == nil {
						return errors.New("it was deleted before it completed")
					}
				case <-ctx.Done():
					return cmp.Or(interrupted.Err(), fmt.Errorf("not complete after %s%s", c.timeout,
						lines(c.explain(interrupted, job, ""), failureLog)))
				}
			}
			return nil
		})
	}
	if message, failed := failure(job); failed {
		failureLog = cmp.Or(c.failureLog(ctx, job), failureLog, "none of its pods is left to show a log")
		advice := rerunAdvice
		if c.hook != nil {
			advice = "the next apply runs it again"
		}
		err = fmt.Errorf("the Job failed: %s; %s%s", message, advice, lines(failureLog))
	}
	return outcomeOf(job), err
}

// lines puts each text that is not empty on a new line.
func lines(texts ...string) (joined string) {
	for _, text := range texts {
		if text != "" {
			joined += "\n" + text
		}
	}
	return joined
}

// watch sends each version of the object, and closes the channel after the last one or when the context ends.
// It closes begun, unless that is nil, once it would miss no change.
func (c *change) watch(ctx context.Context, begun chan<- struct{}) <-chan *liveObject {
	named := fields.OneTermEqualSelector("metadata.name", c.at.name).String()
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = named
			return c.client.in(c.at).List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = named
			return c.client.in(c.at).Watch(ctx, options)
		},
	}
	versions := make(chan *liveObject)
	go func() {
		defer close(versions)
		send := func(event watch.Event) (bool, error) {
			live, _ := liveOf(event.Object.(*unstructured.Unstructured), nil)
			select {
			case versions <- live:
			case <-ctx.Done():
			}
			return event.Type == watch.Deleted, nil
		}
		synced := func(cache.Store) (bool, error) {
			if begun != nil {
				close(begun)
			}
			return false, nil
		}
		// It retries whatever fails, so its only error is the context's.
		_, _ = watchtools.UntilWithSync(ctx, source, &unstructured.Unstructured{}, synced, send)
	}()
	return versions
}

func (c *change) watchFromNow(ctx context.Context) <-chan *liveObject {
	begun := make(chan struct{})
	versions := c.watch(ctx, begun)
	select {
	case <-begun:
	case <-time.After(requestTimeout): // what follows will fail too, and say why
	}
	return versions
}
