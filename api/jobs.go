package api

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"lasso/internal/jobs"
)

// job shows a job's error as the problem that waiting for it gives.
type job struct {
	jobs.Job
	Error *problem `json:"error"`
}

func showJob(j jobs.Job) job {
	if j.Error == nil {
		return job{Job: j}
	}
	return job{j, problemOf(j.Error, statuses[j.Error.Kind])}
}

// starting serves a job that needs nothing but its dataset.
func (s server) starting(start func(ctx context.Context, dataset string) (jobs.Job, error)) handler {
	return func(c *gin.Context) (any, error) {
		values, err := parameters(c, "wait")
		if err != nil {
			return nil, err
		}
		wait, err := takeWait(values)
		if err != nil {
			return nil, err
		}
		j, err := start(c.Request.Context(), c.Param("dataset"))
		if err != nil {
			return nil, err
		}
		return s.started(c, j, wait)
	}
}

// started answers 202 and the job or, once it has ended, 200 and the job or its error.
func (s server) started(c *gin.Context, j jobs.Job, wait bool) (any, error) {
	c.Header("Location", "/v1/jobs/"+j.ID)
	if !wait {
		c.Status(http.StatusAccepted)
		return showJob(j), nil
	}
	j, err := s.Jobs.Wait(c.Request.Context(), j.ID)
	if err == nil && j.Error != nil {
		err = j.Error
	}
	return showJob(j), err
}

type jobList struct {
	Jobs []job `json:"jobs"`
}

func (s server) listJobs(c *gin.Context) (any, error) {
	all, err := s.Jobs.List(c.Request.Context())
	list := jobList{make([]job, len(all))}
	for i, j := range all {
		list.Jobs[i] = showJob(j)
	}
	return list, err
}

func (s server) getJob(c *gin.Context) (any, error) {
	j, err := s.Jobs.Get(c.Request.Context(), c.Param("job"))
	return showJob(j), err
}

func (s server) cancelJob(c *gin.Context) (any, error) {
	j, err := s.Jobs.Cancel(c.Request.Context(), c.Param("job"))
	return showJob(j), err
}
