package main

import (
	"container/heap"
	"errors"
	"log"
	"maps"
	"net/http"
	"slices"
	"time"

	"podfit"
)

const (
	backoff          = time.Second
	concurrentWrites = 32
)

// scheduler keeps its state on one goroutine. Writes run on others, so the next pod never waits for the network.
type scheduler struct {
	api     *client
	cluster *podfit.Cluster
	names   []string
	// known has every pod, and pending those that we are to place.
	known    map[string]*object
	pending  map[string]*pod
	queue    queue
	arrivals int
	// changed is set when something has happened that may help a pod that fitted nowhere.
	changed bool
	writers chan struct{}
	// later carries work back to the scheduler's goroutine.
	later chan func() error
}

func newScheduler(api *client, cluster *podfit.Cluster, names []string) *scheduler {
	return &scheduler{
		api: api, cluster: cluster, names: names,
		known: map[string]*object{}, pending: map[string]*pod{},
		writers: make(chan struct{}, concurrentWrites), later: make(chan func() error),
	}
}

// run returns only if podfit fails, since a scheduler with a wrong picture of the cluster should not go on.
func (s *scheduler) run(events <-chan event) error {
	for listed := map[string]bool{}; len(listed) < len(resources); {
		e := <-events
		if err := s.observe(e); err != nil {
			return err
		}
		listed[e.kind] = true
	}
	log.Printf("ready, with %d pods to place", len(s.pending))
	for {
		// Catch up first, so that decisions are made on the newest state.
		for range len(events) {
			if err := s.observe(<-events); err != nil {
				return err
			}
		}
		if err := s.step(events); err != nil {
			return err
		}
	}
}

// step tries the next pod, or waits for something to happen.
func (s *scheduler) step(events <-chan event) error {
	if s.changed && len(s.queue) == 0 {
		s.changed = false
		for _, p := range s.pending {
			s.wake(p)
		}
	}
	if len(s.queue) > 0 {
		return s.try(heap.Pop(&s.queue).(*pod))
	}
	select {
	case e := <-events:
		return s.observe(e)
	case work := <-s.later:
		return work()
	}
}

func (s *scheduler) observe(e event) error {
	s.changed = s.changed || e.kind != "Pod" || e.Object == nil
	if e.Object != nil {
		if e.kind == "Pod" {
			s.track(e.Object, e.Type == "DELETED")
		}
		return s.cluster.Watch(e.json)
	}
	if e.kind == "Pod" {
		clear(s.known)
		for _, listed := range e.Items {
			s.track(listed, false)
		}
		maps.DeleteFunc(s.pending, func(key string, _ *pod) bool { return s.known[key] == nil })
	}
	return s.cluster.Replace(e.kind, e.json)
}

func (s *scheduler) track(now *object, deleted bool) {
	key, spec := now.key(), now.Spec
	if s.known[key] = now; deleted {
		delete(s.known, key)
	}
	ours := slices.Contains(s.names, spec.SchedulerName) && len(spec.SchedulingGates) == 0
	if deleted || spec.NodeName != "" || now.Metadata.DeletionTimestamp != "" || !ours {
		delete(s.pending, key)
		s.changed = true
		return
	}
	if s.pending[key] == nil || !s.exists(s.pending[key].object) {
		s.arrivals++
		s.pending[key] = &pod{object: now, arrival: s.arrivals}
	}
	s.wake(s.pending[key])
}

func (s *scheduler) wake(p *pod) {
	p.stale = p.busy
	if !p.queued && !p.busy && !p.assumed && !slices.ContainsFunc(p.victims, s.exists) {
		p.queued = true
		heap.Push(&s.queue, p)
	}
}

func (s *scheduler) exists(pod *object) bool {
	now := s.known[pod.key()]
	return now != nil && now.Metadata.UID == pod.Metadata.UID
}

func (s *scheduler) try(p *pod) error {
	if p.queued = false; s.pending[p.key()] != p {
		return nil
	}
	compiled, err := s.cluster.CompileStored(p.key())
	if err != nil {
		return err
	}
	defer compiled.Close()
	node, err := s.cluster.Place(compiled, p.Metadata.Name)
	if err != nil || node == "" {
		return errors.Join(err, s.makeRoom(p, compiled))
	}
	log.Printf("%s: binding to %s", p.key(), node)
	p.assumed = true
	reservations, err := s.cluster.Reservations(p.key())
	s.write(p, func() error { return s.api.bind(p.object, node, reservations) })
	return err
}

// makeRoom says why a pod fits nowhere, and preempts for it if that would help.
func (s *scheduler) makeRoom(p *pod, compiled *podfit.Pod) error {
	message, unsaid := s.cluster.Refusal(compiled)
	node, keys, err := s.cluster.Preemption(compiled)
	report := [2]string{message, node}
	if err = errors.Join(unsaid, err, s.cluster.Nominate(p.key(), node)); err != nil || report == p.reported && len(keys) == 0 {
		return err
	}
	var victims []*object
	for _, key := range keys {
		log.Printf("%s: preempting %s on %s", p.key(), key, node)
		victims = append(victims, s.known[key])
	}
	p.reported, p.victims = report, victims
	s.write(p, func() error {
		err := s.api.markUnschedulable(p.object, message, node)
		for _, victim := range victims {
			if err == nil {
				err = unlessGone(s.api.preempt(victim))
			}
		}
		return err
	})
	return nil
}

// write sends requests for a pod in the background, and takes back what was decided if they fail.
func (s *scheduler) write(p *pod, requests func() error) {
	p.busy = true
	go func() {
		s.writers <- struct{}{}
		err := requests()
		<-s.writers
		if err != nil {
			s.later <- func() error { return s.undo(p, err) }
			time.Sleep(backoff)
		}
		s.later <- func() error {
			if p.busy = false; p.stale || err != nil {
				s.wake(p)
			}
			return nil
		}
	}()
}

func (s *scheduler) undo(p *pod, cause error) error {
	log.Printf("%s: refused: %v", p.key(), cause)
	assumed := p.assumed
	p.assumed, p.reported, p.victims = false, [2]string{}, nil
	// If the pod has since been bound or deleted, the watch has told podfit the truth.
	if !assumed || !s.exists(p.object) || s.known[p.key()].Spec.NodeName != "" {
		return nil
	}
	s.changed = true
	return s.cluster.Unbind(p.key())
}

func unlessGone(err error) error {
	var refused *refusal
	if errors.As(err, &refused) && (refused.Code == http.StatusNotFound || refused.Code == http.StatusConflict) {
		return nil
	}
	return err
}
