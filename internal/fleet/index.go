package fleet

import (
	"sync"
	"sync/atomic"
)

// callKey names a call of a session, by its id or by its key.
type callKey struct{ session, name string }

// remoteJobs is the index of the remote jobs that have not been forgotten. The zero value is empty.
type remoteJobs struct {
	// adding makes it one step to look for a call's job and to add it. It is taken before mu.
	adding sync.Mutex
	// live counts the jobs that have not ended, and orderBytes the text of their orders.
	live, orderBytes atomic.Int64

	mu            sync.Mutex
	byID          map[string]*remoteJob
	byCall, byKey map[callKey]*remoteJob
}

func (all *remoteJobs) put(j *remoteJob) {
	r := j.load()
	all.count(r, 1)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]*remoteJob{}
		all.byCall = map[callKey]*remoteJob{}
		all.byKey = map[callKey]*remoteJob{}
	}
	all.byID[r.ID] = j
	all.byCall[callKey{r.Session, r.Call}] = j
	if r.Key != "" {
		all.byKey[callKey{r.Session, r.Key}] = j
	}
}

// drop removes a job that has ended.
func (all *remoteJobs) drop(j *remoteJob) {
	r := j.load()
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, r.ID)
	delete(all.byCall, callKey{r.Session, r.Call})
	if key := (callKey{r.Session, r.Key}); all.byKey[key] == j { // a newer job may have taken the key
		delete(all.byKey, key)
	}
}

// count adds a record to the totals if sign is 1, and takes it off if sign is -1.
func (all *remoteJobs) count(r *record, sign int64) {
	if !r.hasEnded() {
		all.live.Add(sign)
		all.orderBytes.Add(sign * int64(r.Order.size()))
	}
}

func (all *remoteJobs) get(id string) *remoteJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

// repeated returns the job that a call has started before, by the call's id or else by its key. It may return nil.
func (all *remoteJobs) repeated(session, call, key string) *remoteJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	if j := all.byCall[callKey{session, call}]; j != nil {
		return j
	}
	j := all.byKey[callKey{session, key}]
	if j == nil {
		return nil
	}
	if r := j.load(); r.Removed || r.isExpired() || r.Status.Refusal != nil {
		return nil // the key is free again
	}
	return j
}

// where returns the jobs whose records match, in any order.
func (all *remoteJobs) where(matches func(*record) bool) []*remoteJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	var found []*remoteJob
	for _, j := range all.byID {
		if matches(j.load()) {
			found = append(found, j)
		}
	}
	return found
}
