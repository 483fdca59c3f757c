package sink

import (
	"fmt"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// position is how far an output has come.
type position struct {
	txid uint64
	// rows counts the first rows of that txid if the output has only those. It is zero if the output has all.
	rows int
}

func positionOf(marker coordinator.Marker) position {
	_, rows := marker.Split()
	return position{txid: marker.Txid, rows: rows}
}

// acknowledged returns how far the store knows an outbox to have been delivered.
func acknowledged(pin *state.Pin, journal string) position {
	txid, _ := pin.Acked(journal)
	if bookmark := pin.Bookmark(journal); bookmark.Txid > txid {
		return position{txid: bookmark.Txid, rows: int(bookmark.Offset)}
	}
	return position{txid: txid}
}

func (p position) String() string {
	if p.isPartial() {
		return fmt.Sprintf("row %d of txid %d", p.rows-1, p.txid)
	}
	return fmt.Sprintf("txid %d", p.txid)
}

func (p position) isPartial() bool { return p.rows > 0 }

// whole returns the txid up to which the output has every row.
func (p position) whole() uint64 {
	if p.isPartial() && p.txid > 0 {
		return p.txid - 1
	}
	return p.txid
}

// has reports whether the output has a row.
func (p position) has(id RowID) bool {
	return id.Txid <= p.whole() || id.Txid == p.txid && id.Row < p.rows
}

func (p position) isBehind(q position) bool {
	if p.whole() != q.whole() {
		return p.whole() < q.whole()
	}
	return p.rows < q.rows
}
