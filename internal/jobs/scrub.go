package jobs

import (
	"context"

	"lasso/internal/fault"
	"lasso/storage/state"
)

// ForgetQuotedData blanks what a dataset's jobs quote of its files, which may be about erased people.
func ForgetQuotedData(ctx context.Context, tx state.Queries, dataset string) error {
	return tx.BlankJobs(ctx, dataset, encode(&fault.Fault{Kind: fault.Invalid, Code: "details_erased", Detail: "the cause was removed after an erasure, as it may have quoted the file"}))
}
