package main

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/galestream/gale/bench/peers/internal/workload"
)

func TestCopiesBeginWithEveryKey(t *testing.T) {
	for _, task := range tasks(0.01) {
		in := task.input
		visits, isVisits := in.Generator.(workload.Visits)
		if !isVisits || in.copies == 0 {
			continue
		}
		positions := make([]int64, in.partitions())
		for partition := range positions {
			positions[partition] = in.firstOffset(partition) + in.keys/int64(in.partitions()) + 1
		}
		want, _ := in.Want(in.prefix(positions))
		if want.Rows() != visits.Keys {
			t.Errorf("%s begins with %d keys; want %d", task.name, want.Rows(), visits.Keys)
		}
	}
}

func TestOrdersAreLargeUnevenAndOutOfOrder(t *testing.T) {
	const records = 20_000
	var size, latest, disorder int64
	counts := make([]int, workload.OrderPartitions)
	orders := workload.Orders{}
	for i := range int64(records) {
		value := orders.Append(nil, i)
		var order struct{ Time int64 }
		if err := json.Unmarshal(value, &order); err != nil {
			t.Fatalf("%s: %v", value, err)
		}
		size += int64(len(value))
		counts[orders.Partition(i)]++
		latest = max(latest, order.Time)
		disorder = max(disorder, latest-order.Time)
	}
	if size/records < 950 || size/records > 1100 {
		t.Errorf("an order has %d bytes", size/records)
	}
	if slices.Min(counts) == 0 || slices.Max(counts) < 10*slices.Min(counts) {
		t.Errorf("the partitions have %v records", counts)
	}
	limit := workload.OrderDisorder.Milliseconds()
	if disorder < limit/2 || disorder >= limit {
		t.Errorf("orders are up to %d ms behind", disorder)
	}
}
