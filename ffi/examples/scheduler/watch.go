package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"time"
)

// resource is a kind of object that bears on placement.
type resource struct{ apiVersion, kind, plural string }

var resources = []resource{
	{"v1", "Node", "nodes"},
	{"v1", "Pod", "pods"},
	{"v1", "Namespace", "namespaces"},
	{"v1", "Service", "services"},
	{"v1", "ReplicationController", "replicationcontrollers"},
	{"v1", "PersistentVolume", "persistentvolumes"},
	{"v1", "PersistentVolumeClaim", "persistentvolumeclaims"},
	{"apps/v1", "ReplicaSet", "replicasets"},
	{"apps/v1", "StatefulSet", "statefulsets"},
	{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"},
	{"storage.k8s.io/v1", "StorageClass", "storageclasses"},
	{"storage.k8s.io/v1", "CSINode", "csinodes"},
	{"storage.k8s.io/v1", "CSIDriver", "csidrivers"},
	{"storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities"},
	{"storage.k8s.io/v1", "VolumeAttachment", "volumeattachments"},
}

// object is the little that this program reads itself. podfit reads the rest.
type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace         string `json:"namespace"`
		Name              string `json:"name"`
		UID               string `json:"uid"`
		ResourceVersion   string `json:"resourceVersion"`
		CreationTimestamp string `json:"creationTimestamp"`
		DeletionTimestamp string `json:"deletionTimestamp,omitempty"`
	} `json:"metadata"`
	Spec struct {
		NodeName        string     `json:"nodeName"`
		SchedulerName   string     `json:"schedulerName"`
		Priority        int32      `json:"priority"`
		SchedulingGates []struct{} `json:"schedulingGates"`
	} `json:"spec"`
}

func (o *object) key() string { return o.Metadata.Namespace + "/" + o.Metadata.Name }

// event is a change to an object or, with none, word that one resource has been listed for the first time.
type event struct {
	object  *object
	json    []byte
	deleted bool
}

// follower turns the lists and watches of one resource into one stream of changes.
type follower struct {
	resource
	api     *client
	events  chan<- event
	known   map[string]*object
	version string
}

func (r resource) follow(api *client, events chan<- event) {
	f := follower{resource: r, api: api, events: events, known: map[string]*object{}}
	for listed := false; ; {
		var err error
		if f.version != "" {
			err = f.watch()
		} else if err = f.list(); err == nil && !listed {
			listed = true
			events <- event{}
		}
		if err != nil {
			log.Printf("%s: %v", r.plural, err)
			f.version = ""
			time.Sleep(time.Second)
		}
	}
}

// get gives up a little after the server would, in case the connection has died unnoticed.
func (f *follower) get(query string, read func(*json.Decoder) error) error {
	path := "/apis/" + f.apiVersion
	if f.apiVersion == "v1" {
		path = "/api/v1"
	}
	ctx, cancel := context.WithTimeout(context.Background(), 330*time.Second)
	defer cancel()
	body, err := f.api.open(ctx, http.MethodGet, path+"/"+f.plural+"?timeoutSeconds=300"+query, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return read(json.NewDecoder(body))
}

// list reports every object, and as deleted those that went while nothing watched.
func (f *follower) list() error {
	var list struct {
		Metadata struct{ ResourceVersion string }
		Items    []json.RawMessage
	}
	if err := f.get("", func(body *json.Decoder) error { return body.Decode(&list) }); err != nil {
		return err
	}
	present := map[string]bool{}
	for _, item := range list.Items {
		// The items of a list do not say what they are.
		typed := append(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,`, f.apiVersion, f.kind), item[1:]...)
		found := &object{}
		if err := json.Unmarshal(typed, found); err != nil {
			return err
		}
		present[found.key()] = true
		f.update(found, typed)
	}
	for key := range f.known {
		if !present[key] {
			f.delete(key)
		}
	}
	f.version = list.Metadata.ResourceVersion
	return nil
}

func (f *follower) watch() error {
	query := "&watch=true&allowWatchBookmarks=true&resourceVersion=" + url.QueryEscape(f.version)
	return f.get(query, func(stream *json.Decoder) error {
		for {
			var change struct {
				Type   string
				Object json.RawMessage
			}
			if err := stream.Decode(&change); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			changed := &object{}
			if err := json.Unmarshal(change.Object, changed); err != nil {
				return err
			}
			switch change.Type {
			case "ADDED", "MODIFIED":
				f.update(changed, change.Object)
			case "DELETED":
				f.delete(changed.key())
			case "ERROR":
				return fmt.Errorf("the watch ended: %s", change.Object)
			}
			f.version = changed.Metadata.ResourceVersion
		}
	})
}

func (f *follower) update(now *object, text []byte) {
	if before := f.known[now.key()]; before != nil && before.Metadata.UID != now.Metadata.UID {
		f.delete(now.key())
	}
	f.known[now.key()] = now
	f.events <- event{object: now, json: text}
}

func (f *follower) delete(key string) {
	if gone := f.known[key]; gone != nil {
		delete(f.known, key)
		text, _ := json.Marshal(gone) // It holds only strings and numbers.
		f.events <- event{object: gone, json: text, deleted: true}
	}
}
