package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"
	hs2 "github.com/beltran/gohive/hiveserver"
)

// service answers the calls that Lasso makes.
type service struct {
	hs2.TCLIService
	db         *sql.DB
	operations sync.Map // by GUID
}

// operation is the part of a result that has not been fetched.
type operation struct {
	columns []*sql.ColumnType
	rows    [][]any
	fetches int
}

func status(err error) *hs2.TStatus {
	if err != nil {
		return &hs2.TStatus{StatusCode: hs2.TStatusCode_ERROR_STATUS, ErrorMessage: thrift.StringPtr(err.Error())}
	}
	return &hs2.TStatus{}
}

func newHandle() *hs2.THandleIdentifier {
	return &hs2.THandleIdentifier{GUID: []byte(rand.Text()[:16]), Secret: []byte(rand.Text()[:16])}
}

func (*service) OpenSession(context.Context, *hs2.TOpenSessionReq) (*hs2.TOpenSessionResp, error) {
	return &hs2.TOpenSessionResp{
		Status: status(nil), ServerProtocolVersion: hs2.TProtocolVersion_HIVE_CLI_SERVICE_PROTOCOL_V6,
		SessionHandle: &hs2.TSessionHandle{SessionId: newHandle()},
	}, nil
}

func (*service) CloseSession(context.Context, *hs2.TCloseSessionReq) (*hs2.TCloseSessionResp, error) {
	return &hs2.TCloseSessionResp{Status: status(nil)}, nil
}

func (*service) GetInfo(context.Context, *hs2.TGetInfoReq) (*hs2.TGetInfoResp, error) {
	return &hs2.TGetInfoResp{Status: status(nil), InfoValue: &hs2.TGetInfoValue{StringValue: thrift.StringPtr("Impala")}}, nil
}

// ExecuteStatement runs the statement to its end: DuckDB tells a result's types no sooner.
func (s *service) ExecuteStatement(ctx context.Context, request *hs2.TExecuteStatementReq) (*hs2.TExecuteStatementResp, error) {
	op, err := execute(ctx, s.db, request.Statement)
	if err != nil {
		return &hs2.TExecuteStatementResp{Status: status(err)}, nil
	}
	handle := &hs2.TOperationHandle{OperationId: newHandle(), HasResultSet: true}
	s.operations.Store(string(handle.OperationId.GUID), op)
	return &hs2.TExecuteStatementResp{Status: status(nil), OperationHandle: handle}, nil
}

func (s *service) find(handle *hs2.TOperationHandle) (*operation, error) {
	if op, ok := s.operations.Load(string(handle.OperationId.GUID)); ok {
		return op.(*operation), nil
	}
	return nil, errors.New("invalid or unknown query handle")
}

func (s *service) GetResultSetMetadata(_ context.Context, request *hs2.TGetResultSetMetadataReq) (*hs2.TGetResultSetMetadataResp, error) {
	op, err := s.find(request.OperationHandle)
	if err != nil {
		return &hs2.TGetResultSetMetadataResp{Status: status(err)}, nil
	}
	schema := &hs2.TTableSchema{}
	for i, column := range op.columns {
		entry := &hs2.TTypeEntry{PrimitiveEntry: &hs2.TPrimitiveTypeEntry{Type: typeOf(column)}}
		schema.Columns = append(schema.Columns, &hs2.TColumnDesc{ColumnName: column.Name(), Position: int32(i), TypeDesc: &hs2.TTypeDesc{Types: []*hs2.TTypeEntry{entry}}})
	}
	return &hs2.TGetResultSetMetadataResp{Status: status(nil), Schema: schema}, nil
}

// FetchResults is as awkward as Impala may be: it is still executing at first, and then every
// other batch is empty and the rest are short.
func (s *service) FetchResults(_ context.Context, request *hs2.TFetchResultsReq) (*hs2.TFetchResultsResp, error) {
	op, err := s.find(request.OperationHandle)
	if err != nil {
		return &hs2.TFetchResultsResp{Status: status(err)}, nil
	}
	if op.fetches++; op.fetches == 1 {
		return &hs2.TFetchResultsResp{Status: &hs2.TStatus{StatusCode: hs2.TStatusCode_STILL_EXECUTING_STATUS}}, nil
	}
	size := 0
	if op.fetches%2 == 0 {
		size = min(len(op.rows), int(request.MaxRows), 25*op.fetches*op.fetches)
	}
	batch := &hs2.TRowSet{}
	for i, column := range op.columns {
		batch.Columns = append(batch.Columns, encode(typeOf(column), op.rows[:size], i))
	}
	op.rows = op.rows[size:]
	return &hs2.TFetchResultsResp{Status: status(nil), Results: batch, HasMoreRows: thrift.BoolPtr(len(op.rows) > 0)}, nil
}

func (s *service) CancelOperation(_ context.Context, request *hs2.TCancelOperationReq) (*hs2.TCancelOperationResp, error) {
	_, err := s.find(request.OperationHandle)
	return &hs2.TCancelOperationResp{Status: status(err)}, nil
}

func (s *service) CloseOperation(_ context.Context, request *hs2.TCloseOperationReq) (*hs2.TCloseOperationResp, error) {
	_, err := s.find(request.OperationHandle)
	s.operations.Delete(string(request.OperationHandle.OperationId.GUID))
	return &hs2.TCloseOperationResp{Status: status(err)}, nil
}
