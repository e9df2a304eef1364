package audience

import (
	"context"

	"lasso/query"
	"lasso/storage"
)

// Count is the size of an audience.
type Count struct {
	Count int64 `json:"count"`
	Total int64 `json:"total"`
	// Nodes is there if the request asks for a breakdown.
	Nodes []NodeCount `json:"nodes,omitempty"`
	Stamp
}

// Count answers a count request.
func (s *Service) Count(ctx context.Context, dataset string, body []byte) (answer Count, err error) {
	answer.Stamp, err = s.ask(ctx, dataset, body, []string{"where", "breakdown"}, func(q *question) (work, error) {
		plan, err := q.where()
		if err != nil {
			return nil, err
		}
		byNode, err := q.flag("breakdown")
		if byNode {
			return answer.brokenDown(q)
		}
		return func(ctx context.Context, engine storage.Engine) error {
			count, err := engine.Count(ctx, plan.Root)
			answer.Count, answer.Total = count.Audience, count.Total
			return err
		}, err
	})
	return answer, err
}

func (c *Count) brokenDown(q *question) (work, error) {
	root, err := q.outline(q.body.Get("where"))
	if err != nil {
		return nil, err
	}
	var parts breakdown
	parts.add(root)
	return func(ctx context.Context, engine storage.Engine) error {
		nodes, more, err := parts.count(ctx, engine, query.Const(true))
		if err == nil {
			c.Nodes, c.Count, c.Total = nodes, nodes[0].Count, more[0]
		}
		return err
	}, nil
}

// flag reads an optional boolean.
func (q *question) flag(key string) (bool, error) {
	if at := q.body.Get(key); at != nil {
		return at.Bool()
	}
	return false, nil
}
