package audience

import (
	"context"
	"time"

	"lasso/query"
	"lasso/storage"
)

// Limits on a page of ids.
const (
	DefaultIDs = 1000
	MaxIDs     = 100_000
)

// Page is some of an audience's ids, ascending.
type Page struct {
	IDs storage.IDs `json:"-"` // the API writes them itself, for speed
	// Next is the "after" of the next page, or nil after the last.
	Next *string `json:"next"`
	Stamp
}

// IDs answers a request for one page of ids.
func (s *Service) IDs(ctx context.Context, dataset string, body []byte) (page Page, err error) {
	page.Stamp, err = s.ask(ctx, dataset, body, []string{"where", "limit", "after"}, func(q *question) (work, error) {
		plan, err := q.where()
		if err != nil {
			return nil, err
		}
		after, err := q.after()
		if err != nil {
			return nil, err
		}
		limit, err := q.limit(DefaultIDs, MaxIDs)
		return func(ctx context.Context, engine storage.Engine) (err error) {
			// One more tells whether there is a next page.
			if page.IDs, err = engine.IDs(ctx, plan.Root, after, limit+1); page.IDs.Len() > limit {
				page.IDs = storage.IDs{Numbers: cut(page.IDs.Numbers, limit), Texts: cut(page.IDs.Texts, limit)}
				page.Next = new(page.IDs.At(limit - 1).String())
			}
			return err
		}, err
	})
	return page, err
}

func cut[T any](list []T, most int) []T { return list[:min(len(list), most)] }

func (q *question) after() (*query.ID, error) {
	at := q.body.Get("after")
	if at == nil || at.IsNull() {
		return nil, nil
	}
	id, err := at.ID(q.snapshot.Schema.ID.Type)
	return &id, err
}

// Pages for a whole audience: those of the index fit the processor's cache, and those of SQL are
// large since each is a query.
const (
	indexPage = 1 << 17
	sqlPage   = 1 << 21
)

// AllIDs yields every id of an audience, ascending and from one version. The request's deadline
// holds for each page, and a slow consumer holds no worker.
func (s *Service) AllIDs(ctx context.Context, dataset string, body []byte, yield func(Stamp, storage.IDs) error) error {
	var where query.Node
	q, err := s.open(ctx, dataset, body, []string{"where"}, func(q *question) error {
		plan, err := q.where()
		where = plan.Root
		return err
	})
	if err != nil {
		return err
	}
	defer q.snapshot.Release()
	for after := (*query.ID)(nil); ; {
		limit, ids := indexPage, storage.IDs{}
		if !q.mayUseIndex() {
			limit = sqlPage
		}
		engine, err := s.run(ctx, q, time.Now(), func(ctx context.Context, engine storage.Engine) (err error) {
			ids, err = engine.IDs(ctx, where, after, limit)
			return err
		})
		if err == nil {
			err = yield(q.stamp(engine), ids)
		}
		if err != nil || ids.Len() < limit {
			return err
		}
		after = new(ids.At(limit - 1))
	}
}
