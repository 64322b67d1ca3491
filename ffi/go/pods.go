package podfit

// #include <podfit.h>
import "C"

import (
	"strings"
	"unsafe"
)

// Pod is a compiled pod, which stands for all its replicas and stays valid through updates.
type Pod struct{ handle *C.podfit_pod }

// Compile reads a Pod without adding it. The caller closes it.
func (c *Cluster) Compile(json []byte) (*Pod, error) {
	pod := &Pod{}
	return pod, c.check(C.podfit_compile(c.handle, bytes(json), &pod.handle))
}

// CompileStored compiles a pod that the cluster holds. The caller closes it.
func (c *Cluster) CompileStored(key string) (*Pod, error) {
	pod := &Pod{}
	return pod, c.check(C.podfit_compile_stored(c.handle, str(key), &pod.handle))
}

// Close frees the compiled pod. Pods that were placed from it stay.
func (p *Pod) Close() {
	C.podfit_pod_free(p.handle)
	p.handle = nil
}

// Place binds a replica to the best node, and gives "" if it fits nowhere.
func (c *Cluster) Place(pod *Pod, name string) (node string, err error) {
	ids := make([]C.podfit_node, 1)
	names, err := c.names(ids, c.check(C.podfit_place(c.handle, pod.handle, str(name), nil, &ids[0])))
	return names[0], err
}

// Best gives up to count nodes that the pod can take, the best first, and binds it to none.
func (c *Cluster) Best(pod *Pod, count uint) ([]string, error) {
	ids, found := make([]C.podfit_node, count), C.size_t(0)
	err := c.check(C.podfit_best(c.handle, pod.handle, nil, unsafe.SliceData(ids), nil, C.size_t(count), &found))
	return c.names(ids[:found], err)
}

// Bind puts a replica on a node, whether it fits there or not.
func (c *Cluster) Bind(pod *Pod, name, node string) error {
	id, err := c.find(node)
	if err != nil {
		return err
	}
	return c.check(C.podfit_bind(c.handle, pod.handle, str(name), id))
}

// Unbind takes a pod off its node.
func (c *Cluster) Unbind(key string) error { return c.check(C.podfit_unbind(c.handle, str(key))) }

// Reservation is a claim that waits for its pod's node, with the volume picked for it or "" if one is to be made.
type Reservation struct{ Claim, Volume string }

// Reservations gives the claims that binding a pod settled, which the caller must settle with the API server too.
func (c *Cluster) Reservations(key string) (found []Reservation, err error) {
	lines, err := c.lines(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_reservations(c.handle, str(key), buffer, capacity, length)
	})
	for _, line := range lines {
		claim, volume, _ := strings.Cut(line, "=")
		found = append(found, Reservation{claim, volume})
	}
	return found, err
}

// Refusal gives kube-scheduler's sentence for a pod that fits nowhere, or "".
func (c *Cluster) Refusal(pod *Pod) (string, error) {
	return c.text(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_refusal(c.handle, pod.handle, buffer, capacity, length)
	})
}

// Preemption gives the node where kube-scheduler would make room, or "", and the keys of its victims.
func (c *Cluster) Preemption(pod *Pod) (node string, victims []string, err error) {
	ids := make([]C.podfit_node, 1)
	victims, err = c.lines(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_preemption(c.handle, pod.handle, &ids[0], buffer, capacity, length)
	})
	names, err := c.names(ids, err)
	return names[0], victims, err
}

// PreemptionCandidates gives up to count nodes where evictions would make room, the least harmful first.
func (c *Cluster) PreemptionCandidates(pod *Pod, count uint) ([]string, error) {
	ids, found := make([]C.podfit_node, count), C.size_t(0)
	status := C.podfit_preemption_candidates(c.handle, pod.handle, nil, unsafe.SliceData(ids), C.size_t(count), &found)
	return c.names(ids[:found], c.check(status))
}

// Victims gives the keys of the pods that would have to leave a candidate.
func (c *Cluster) Victims(pod *Pod, node string) ([]string, error) {
	id, err := c.find(node)
	if err != nil {
		return nil, err
	}
	return c.lines(func(buffer *C.char, capacity C.size_t, length *C.size_t) C.podfit_status {
		return C.podfit_victims(c.handle, pod.handle, id, buffer, capacity, length)
	})
}

// Nominate promises a waiting pod room on a node, or with "" takes that back.
func (c *Cluster) Nominate(key, node string) error {
	id, err := c.find(node)
	if err != nil {
		return err
	}
	return c.check(C.podfit_nominate(c.handle, str(key), id))
}
