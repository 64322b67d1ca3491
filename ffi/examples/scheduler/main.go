// A Kubernetes scheduler on libpodfit: list and watch in, Bindings out.
//
//	go build && ./scheduler -server https://HOST:PORT -ca-file ca.crt -token-file token
//
// It takes the pods whose spec.schedulerName is "podfit". Run one copy, as it elects no leader.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"podfit"
)

func main() {
	server := flag.String("server", "", "the `URL` of the API server, or of kubectl proxy")
	caFile := flag.String("ca-file", "", "the certificate that signed the server's")
	tokenFile := flag.String("token-file", "", "a bearer token")
	names := flag.String("names", "podfit", "the scheduler names to serve, separated by commas")
	config := flag.String("config", "", "a KubeSchedulerConfiguration in JSON")
	flag.Parse()
	log.Fatal(run(*server, *caFile, *tokenFile, *config, strings.Split(*names, ",")))
}

func run(server, caFile, tokenFile, config string, names []string) error {
	if server == "" {
		return errors.New("-server is needed")
	}
	api, err := newClient(server, caFile, tokenFile)
	if err != nil {
		return err
	}
	cluster, err := podfit.New()
	if err != nil {
		return err
	}
	defer cluster.Close()
	if config != "" {
		text, err := os.ReadFile(config)
		if err == nil {
			err = cluster.Put(text)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", config, err)
		}
	}
	events := make(chan event, 1024)
	for _, resource := range resources {
		go resource.follow(api, events)
	}
	return newScheduler(api, cluster, names).run(events)
}
