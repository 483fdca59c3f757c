//go:build linux

package systemtest

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
)

func TestSubmissionsLeaveOtherJobsAlone(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{})
	r.daemons()
	input := r.files("input").flow()
	j, neighbour := r.job("job", input, input.output...), r.job("job2", r.files("other").flow())
	first, beside := j.submit(2), neighbour.submit(2)
	untouched := func(j *job, before client.Topology) {
		t.Helper()
		j.goesOn()
		now := j.active(2)
		r.equal(j.name+"'s workers and epoch", []any{pids(now), now.Epoch}, []any{pids(before), before.Epoch})
	}
	j.goesOn()

	binary := program(t, jobPackage)
	for cause, bad := range map[string]client.Submission{
		"not a Gale program":  {Binary: r.write(r.in("script"), []byte("#!/bin/sh\n"))},
		`did you mean "user"`: {Binary: binary, Args: slices.Concat(j.args, []string{"-by", "usr"})},
		"does not match":      {Binary: binary, Args: slices.Concat(j.args, []string{"-by", "n"})},
	} {
		bad.Name = j.name
		if err := r.Submit(r.patience(), bad); !errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want a refusal that says %q, and have %v", cause, err)
		}
	}
	untouched(j, first)

	// Were the state lost, the input would be read again to the same totals, but the sink would refuse the job.
	r.step("upgrade to another binary, with another step")
	newer := append(lo.Must(os.ReadFile(binary)), "a later release"...)
	r.must(r.Submit(r.patience(), client.Submission{Name: j.name, Binary: r.write(r.in("newer"), newer), Args: slices.Concat(j.args, []string{"-delay", "1ns"})}))
	for _, pid := range pids(j.active(2)) {
		r.equal("the size of a worker's binary", lo.Must(os.Stat(fmt.Sprintf("/proc/%d/exe", pid))).Size(), int64(len(newer)))
	}
	j.goesOn()

	r.step("kill, and submit again")
	stored := func() (keys, objects int) { return len(r.keys("/job/log/")), len(r.objects("/job/")) }
	last := j.catchUp()
	r.must(r.Kill(r.patience(), j.name, false))
	keys, objects := stored()
	r.equal("a kill keeps the log and the blobs", keys > 0 && objects > 0, true)
	j.submit(2)
	r.equal("the txid runs on", j.catchUp().Txid > last.Txid, true)
	j.exact()

	r.step("drop the state, and submit a job with another input")
	r.must(r.Kill(r.patience(), j.name, true))
	r.equal("blobs", len(r.objects("/job/")), 0)
	r.equal("keys but for the fence", lo.Map(r.keys("/job/"), func(key string, _ int) string { return path.Base(key) }), []string{"claim", "last"})
	fresh := r.job("job", r.files("fresh").flow())
	fresh.submit(2)
	fresh.exact()

	untouched(neighbour, beside)
	neighbour.exact()
}
