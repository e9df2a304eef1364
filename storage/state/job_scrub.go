package state

import "context"

// BlankJobs removes the sample rows of a dataset's dry runs, and puts one fault in the place of
// those of its failed imports and refreshes.
func (q Queries) BlankJobs(ctx context.Context, dataset string, fault []byte) error {
	const loads = ` WHERE dataset = ? AND kind IN ('import', 'refresh')`
	if err := q.exec(ctx, `UPDATE jobs SET result = NULL`+loads+` AND INSTR(result, ?) > 0`, dataset, []byte(`"sample":[`)); err != nil {
		return err
	}
	return q.exec(ctx, `UPDATE jobs SET fault = ?`+loads+` AND state = 'failed'`, fault, dataset)
}
