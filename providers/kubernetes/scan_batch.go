package kubernetes

import "sync"

// scanBatcher lets concurrent deletions share one scan. A caller's scan always starts after its call, so it is never
// stale.
type scanBatcher struct {
	mu, scanning sync.Mutex
	next         *scanBatch
}

// scanBatch is the deletions that wait for the next scan.
type scanBatch struct {
	targets []location
	done    chan struct{}
	result  *objectGraph
}

func (b *scanBatcher) scan(at location, run func(targets []location) *objectGraph) *objectGraph {
	b.mu.Lock()
	first := b.next == nil
	if first {
		b.next = &scanBatch{done: make(chan struct{})}
	}
	batch := b.next
	batch.targets = append(batch.targets, at)
	b.mu.Unlock()
	if first {
		b.scanning.Lock()
		defer b.scanning.Unlock()
		b.mu.Lock()
		b.next = nil
		b.mu.Unlock()
		batch.result = run(batch.targets)
		close(batch.done)
	}
	<-batch.done
	return batch.result
}
