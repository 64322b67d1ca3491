package main

// pod is a pod of ours that the API server shows on no node.
type pod struct {
	*object
	arrival int
	// queued is set while the queue holds it, and busy while a write for it is under way or it backs off.
	queued, busy bool
	// assumed is set while podfit counts it on a node.
	assumed bool
	// stale is set if the cluster changed while it was busy.
	stale bool
	// reported is the last message and nominated node written to its status.
	reported [2]string
	// victims must be gone before it is tried again.
	victims []*object
}

// queue is a container/heap with the highest priority first, then the oldest.
type queue []*pod

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(p any)   { *q = append(*q, p.(*pod)) }

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	if a.Spec.Priority != b.Spec.Priority {
		return a.Spec.Priority > b.Spec.Priority
	}
	if a.Metadata.CreationTimestamp != b.Metadata.CreationTimestamp {
		return a.Metadata.CreationTimestamp < b.Metadata.CreationTimestamp
	}
	return a.arrival < b.arrival
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
