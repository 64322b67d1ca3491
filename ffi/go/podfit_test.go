package podfit_test

import (
	"errors"
	"fmt"

	"podfit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	const node = `{"metadata": {"name": %q}, "status": {"allocatable": {"cpu": %d, "memory": "8Gi", "pods": 110}}}`
	const pod = `{"kind": "Pod", "metadata": {"name": %[1]q, "uid": %[1]q}, "spec": {"priority": %d,
		"containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": %d}}}]}}`
	cluster := must(podfit.New())
	defer cluster.Close()
	nodes := fmt.Appendf(nil, `{"kind": "NodeList", "items": [`+node+`,`+node+`]}`, "a", 8, "b", 4)
	fmt.Println(cluster.Replace("Node", nodes), cluster.SetPolicy("best-fit"))

	web := must(cluster.Compile(fmt.Appendf(nil, pod, "web", 0, 3)))
	defer web.Close()
	fmt.Println(must(cluster.Best(web, 5)), must(cluster.Place(web, "web-0")), cluster.Bind(web, "web-1", "a"))
	fmt.Println(cluster.Atomically(func() error { return errors.Join(cluster.Unbind("web-0"), errors.New("undone")) }))
	fmt.Println(must(cluster.Resource("cpu")), must(cluster.PodsOn("b")))

	fmt.Println(cluster.Watch(fmt.Appendf(nil, `{"type": "ADDED", "object": `+pod+`}`, "db", 9, 7)))
	db := must(cluster.CompileStored("default/db"))
	defer db.Close()
	fmt.Println(must(cluster.PreemptionCandidates(db, 5)), must(cluster.Victims(db, "a")), cluster.Nominate("db", "a"))
	fmt.Println(must(cluster.Refusal(web)), cluster.Nominate("db", "c"))
	// Output:
	// <nil> <nil>
	// [b a] b <nil>
	// undone
	// map[a:{8 5} b:{4 1}] [default/web-0]
	// <nil>
	// [a] [default/web-1] <nil>
	// 0/2 nodes are available: 2 Insufficient cpu. PODFIT_NOT_FOUND: there is no node c
}
