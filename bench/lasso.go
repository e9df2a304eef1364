package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lasso/api/client"
	"lasso/bench/measure"
	"lasso/bench/workload"
	"lasso/query"
)

// Lasso's contenders.
const (
	indexName = "Lasso"
	sqlName   = "Lasso, engine=sql"
)

func (s *stage) index() measure.Contender {
	lasso := s.contender(indexName, client.Query{Engine: "index"})
	lasso.Warm = func() error { return measure.Cache(s.indexDir()) }
	return lasso
}

func (s *stage) sql() measure.Contender { return s.contender(sqlName, client.Query{Engine: "sql"}) }

func (s *stage) indexDir() string { return filepath.Join(s.dir, serverData, "index") }

func (s *stage) idsFile() string { return filepath.Join(s.dir, "ids.txt") }

func (s *stage) contender(name string, settings client.Query) measure.Contender {
	return measure.Contender{Name: name, Read: s.read, Prepare: func(question workload.Question) []measure.Call {
		asked := settings
		asked.Where = s.where(question)
		if question.Kind == workload.AllIDs {
			return []measure.Call{func(ctx context.Context) ([]byte, error) { return nil, s.saveIDs(ctx, asked) }}
		}
		body := mustJSON(request(asked, question))
		return []measure.Call{func(ctx context.Context) ([]byte, error) { return s.server.Post(ctx, string(question.Kind), body) }}
	}}
}

func (s *stage) where(question workload.Question) []byte {
	return mustJSON(query.Print(s.schema, question.Where))
}

func mustJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("bug: a request does not encode: %v", err))
	}
	return text
}

func request(asked client.Query, question workload.Question) any {
	switch question.Kind {
	case workload.Distribution:
		distribution := client.DistributionQuery{Query: asked, Tag: question.Tag}
		for _, edge := range question.Edges {
			distribution.Edges = append(distribution.Edges, strconv.AppendInt(nil, edge, 10))
		}
		if question.Edges == nil {
			distribution.Limit = new(workload.TopValues)
		}
		return distribution
	case workload.Page:
		return client.IDsQuery{Query: asked, Limit: new(workload.PageSize), After: client.Literal(question.After)}
	}
	return asked
}

func (s *stage) saveIDs(ctx context.Context, asked client.Query) error {
	file, err := os.Create(s.idsFile())
	if err != nil {
		return err
	}
	return errors.Join(s.server.AllIDs(ctx, client.IDsQuery{Query: asked}, file), file.Close())
}

// read spells an answer as the peers do.
func (s *stage) read(question workload.Question, text []byte) (string, error) {
	if question.Kind == workload.AllIDs {
		return measure.TakeFile(s.idsFile())
	}
	var answer struct {
		client.Distribution
		IDs []string `json:"ids"`
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return "", err
	}
	var lines strings.Builder
	if question.Kind == workload.Count {
		fmt.Fprintln(&lines, answer.Count)
	}
	for _, value := range answer.Values {
		fmt.Fprintf(&lines, "%s\t%d\n", value.Value, value.Count)
	}
	for _, bucket := range answer.Buckets {
		fmt.Fprintln(&lines, bucket.Count)
	}
	for _, id := range answer.IDs {
		fmt.Fprintln(&lines, id)
	}
	return lines.String(), nil
}
