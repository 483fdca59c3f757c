// Package queries has Nexmark's q0 to q22 as Gale pipelines.
package queries

import (
	"slices"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident"
)

// A Query is one of Nexmark's.
type Query struct {
	Name, Title string
	Build       func(*Pipeline) Result
	// Arbitrary has the positions of the result's columns that SQL leaves open, since they depend on which of some tied rows is picked.
	Arbitrary []int
	// Counted is set if the second column counts rows in windows that depend on timing. Only its totals by the first can be checked.
	Counted bool
	// WritesFolder is set if the result is the files in Pipeline.Folder.
	WritesFolder bool
}

// All has the queries in order.
var All = []Query{
	{Name: "q0", Title: "Pass through", Build: passThrough},
	{Name: "q1", Title: "Currency conversion", Build: convertCurrency},
	{Name: "q2", Title: "Selection", Build: selection},
	{Name: "q3", Title: "Local items", Build: localItems},
	{Name: "q4", Title: "Mean price by category", Build: meanPriceByCategory},
	{Name: "q5", Title: "Hot items", Build: hotItems},
	{Name: "q6", Title: "Mean price by seller", Build: meanPriceBySeller},
	{Name: "q7", Title: "Highest bids", Build: highestBids},
	{Name: "q8", Title: "New sellers", Build: newSellers},
	{Name: "q9", Title: "Winning bids", Build: winningBids},
	{Name: "q10", Title: "Log to files", Build: logToFiles, WritesFolder: true},
	{Name: "q11", Title: "Sessions", Build: sessions},
	{Name: "q12", Title: "Processing-time windows", Build: bidsByClock, Counted: true},
	{Name: "q13", Title: "Side input", Build: sideInput},
	{Name: "q14", Title: "Calculation", Build: calculation},
	{Name: "q15", Title: "Statistics by day", Build: statisticsByDay},
	{Name: "q16", Title: "Statistics by channel", Build: statisticsByChannel},
	{Name: "q17", Title: "Statistics by auction", Build: statisticsByAuction},
	{Name: "q18", Title: "Last bids", Build: lastBids, Arbitrary: []int{2, 3, 4, 6}},
	{Name: "q19", Title: "Top ten bids", Build: topBids, Arbitrary: []int{1, 3, 4, 5, 6}},
	{Name: "q20", Title: "Bids with auctions", Build: bidsWithAuctions},
	{Name: "q21", Title: "Channel ids", Build: channelIDs},
	{Name: "q22", Title: "URL directories", Build: urlDirectories},
}

// A Pipeline is a topology with what a query may read and write.
type Pipeline struct {
	*trident.Topology
	Events, SideInput coordinator.Source
	Folder            string
}

// A Result is some columns of a stream or of a table. It has neither if the query writes a folder.
type Result struct {
	Stream  *trident.Stream
	Table   *trident.Table
	Columns []string
}

func stream(s *trident.Stream, columns ...string) Result {
	return Result{Stream: s.Project(columns...), Columns: columns}
}

func table(t *trident.Table, columns ...string) Result { return Result{Table: t, Columns: columns} }

func with(columns []string, more ...string) []string { return slices.Concat(columns, more) }
