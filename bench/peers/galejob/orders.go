package main

import (
	"slices"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/peers/internal/workload"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
)

type order struct {
	Time     time.Time `json:"time"`
	Shop     string    `json:"shop"`
	Status   string    `json:"status"`
	Customer struct {
		Tier string `json:"tier"`
	} `json:"customer"`
	Items  []lineItem        `json:"items"`
	Coupon *string           `json:"coupon"`
	Tags   map[string]string `json:"tags"`
	Total  int64             `json:"total"`
}

type lineItem struct {
	Quantity int64 `json:"quantity"`
}

func orders(p *pipeline) error {
	p.Stream("orders", p.source, format.JSON[order]()).EventTime("time", workload.OrderDisorder).
		Each(ops.Where(func(o order) bool {
			if o.Status != "paid" || o.Customer.Tier == "staff" || o.Tags["channel"] == "test" {
				return false
			}
			return o.Coupon == nil || slices.ContainsFunc(o.Items, func(item lineItem) bool { return item.Quantity > 1 })
		})).
		GroupBy("shop").Window(ops.Tumbling(workload.OrderWindow)).
		PersistentAggregate("revenue", ops.Count(), ops.Sum("total")).Keep(workload.OrderWindow).
		Closed().To("revenue", kafka.Sink([]string{*broker}, *output, kafka.Key("shop")))
	return nil
}
