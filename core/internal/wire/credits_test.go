package wire

import (
	"bytes"
	"slices"
	"testing"

	"github.com/galestream/gale/core/internal/queue"
)

func TestASenderWaitsForTheReceiptThatMakesRoom(t *testing.T) {
	buffer := &Buffer{Bell: queue.NewBell()}
	credits := NewCredits(buffer, 7, 8)
	var tickets []queue.Ticket
	for range 11 {
		buffer.Put(true, func() { tickets = append(tickets, credits.Add(1)) })
	}
	if want := []queue.Ticket{0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2}; !slices.Equal(tickets, want) {
		t.Fatalf("tickets %v, want %v", tickets, want)
	}
	if got, want := bytes.Join(buffer.Take(), nil), bytes.Repeat([]byte{RecordReceipt, 7}, 5); !bytes.Equal(got, want) {
		t.Errorf("sent %v, want %v", got, want)
	}

	room := queue.NewBell()
	for granted := range 2 {
		if credits.Admitted(2, room) || len(room) > 0 {
			t.Fatalf("ticket 2 was admitted after %d credits", granted)
		}
		credits.Grant()
	}
	if len(room) == 0 || !credits.Admitted(2, room) {
		t.Error("two credits did not admit ticket 2")
	}
	for i := 3; i <= 6; i++ {
		if got := credits.Grant(); got != (i <= 5) {
			t.Errorf("credit %d for 5 receipts: Grant returned %v", i, got)
		}
	}
}
