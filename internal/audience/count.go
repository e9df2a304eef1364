package audience

import (
	"context"

	"lasso/storage"
)

// Count is the size of an audience.
type Count struct {
	Count int64 `json:"count"`
	Total int64 `json:"total"`
	Stamp
}

// Count answers a count request.
func (s *Service) Count(ctx context.Context, dataset string, body []byte) (answer Count, err error) {
	answer.Stamp, err = s.ask(ctx, dataset, body, []string{"where"}, func(q *question) (work, error) {
		plan, err := q.where()
		return func(ctx context.Context, engine storage.Engine) error {
			count, err := engine.Count(ctx, plan.Root)
			answer.Count, answer.Total = count.Audience, count.Total
			return err
		}, err
	})
	return answer, err
}
