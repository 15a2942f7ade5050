package httpserver

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/drover/drover/internal/wire"
)

// receipts are the replies whose client has yet to say that it passed them on.
// Each response stays open meanwhile, so a client that dies is noticed at once.
type receipts struct {
	awaited sync.Map // id to chan bool
}

// await sends a result, and reports whether its final reader got it.
func (rs *receipts) await(w http.ResponseWriter, r *http.Request, result any) bool {
	id, verdict := rand.Text(), make(chan bool, 1)
	rs.awaited.Store(id, verdict)
	defer rs.awaited.Delete(id)
	w.Header().Set(wire.ReceiptHeader, id)
	body, err := encode(result)
	if err != nil || write(w, http.StatusOK, body) != nil {
		return false
	}
	select {
	case delivered := <-verdict:
		return delivered
	case <-r.Context().Done():
	case <-time.After(transferTimeout):
	}
	return len(verdict) > 0 && <-verdict
}

func (rs *receipts) confirm(w http.ResponseWriter, r *http.Request) {
	const maxReceiptBytes = 1024
	var receipt wire.Receipt
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReceiptBytes)).Decode(&receipt); err != nil {
		refuse(w, wire.Refuse(wire.Invalid, "cannot read the receipt: %v", err))
	} else if verdict, ok := rs.awaited.LoadAndDelete(receipt.ID); ok {
		verdict.(chan bool) <- receipt.Delivered
	}
}
