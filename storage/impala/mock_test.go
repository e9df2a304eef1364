package impala

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hs2 "github.com/beltran/gohive/hiveserver"
	"github.com/stretchr/testify/require"
)

// mock is a HiveServer2 server that follows a script and records what it is asked.
type mock struct {
	hs2.TCLIService
	tls      *tls.Config
	password string // that of user "ann", or empty for no login
	// fetch answers the n-th fetch since the last statement began.
	fetch     func(n int) *hs2.TFetchResultsResp
	onExecute func() *hs2.TStatus

	address   string
	mutex     sync.Mutex
	sockets   []net.Conn
	calls     []string
	session   *hs2.TOpenSessionReq
	statement *hs2.TExecuteStatementReq
	fetches   int
	expired   bool
}

func (m *mock) start(t *testing.T) *mock {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	m.address = listener.Addr().String()
	t.Cleanup(func() {
		_ = listener.Close()
		m.cut()
	})
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			m.locked(func() { m.sockets = append(m.sockets, socket) })
			go m.serve(socket)
		}
	}()
	return m
}

func (m *mock) serve(socket net.Conn) {
	defer socket.Close()
	if m.tls != nil {
		socket = tls.Server(socket, m.tls)
	}
	var transport thrift.TTransport = thrift.NewStreamTransportRW(socket)
	if m.password != "" {
		if readSASL(socket)+readSASL(socket) != "1PLAIN"+"2\x00ann\x00"+m.password {
			_, _ = socket.Write([]byte("\x04\x00\x00\x00\x02no"))
			return
		}
		_, _ = socket.Write([]byte("\x05\x00\x00\x00\x00"))
		transport = thrift.NewTFramedTransportConf(transport, nil)
	}
	processor, wire := hs2.NewTCLIServiceProcessor(m), thrift.NewTBinaryProtocolConf(transport, nil)
	for more := true; more; {
		more, _ = processor.Process(context.Background(), wire, wire)
	}
}

// readSASL returns a message's status, then its body.
func readSASL(socket io.Reader) string {
	var header [5]byte
	_, _ = io.ReadFull(socket, header[:])
	body, _ := io.ReadAll(io.LimitReader(socket, int64(min(100, binary.BigEndian.Uint32(header[1:])))))
	return fmt.Sprint(header[0]) + string(body)
}

func (m *mock) locked(work func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	work()
}

// cut drops every connection, as a firewall or a restart would.
func (m *mock) cut() {
	m.locked(func() {
		for _, socket := range m.sockets {
			_ = socket.Close()
		}
	})
}

func (m *mock) record(call string) *hs2.TStatus {
	m.locked(func() { m.calls = append(m.calls, call) })
	return &hs2.TStatus{}
}

func (m *mock) recorded() (calls []string) {
	m.locked(func() { calls = slices.Clone(m.calls) })
	return calls
}

func failure(message string) *hs2.TStatus {
	return &hs2.TStatus{StatusCode: hs2.TStatusCode_ERROR_STATUS, ErrorMessage: &message}
}

func rowsOf(more bool, values ...int64) *hs2.TFetchResultsResp {
	column := &hs2.TColumn{I64Val: &hs2.TI64Column{Values: values}}
	return &hs2.TFetchResultsResp{Status: &hs2.TStatus{}, HasMoreRows: &more, Results: &hs2.TRowSet{Columns: []*hs2.TColumn{column}}}
}

func stillExecuting(int) *hs2.TFetchResultsResp {
	return &hs2.TFetchResultsResp{Status: &hs2.TStatus{StatusCode: hs2.TStatusCode_STILL_EXECUTING_STATUS}, HasMoreRows: thrift.BoolPtr(false)}
}

func script(responses ...*hs2.TFetchResultsResp) func(int) *hs2.TFetchResultsResp {
	return func(n int) *hs2.TFetchResultsResp { return responses[n] }
}

func (m *mock) OpenSession(_ context.Context, request *hs2.TOpenSessionReq) (*hs2.TOpenSessionResp, error) {
	m.locked(func() { m.session, m.expired = request, false })
	handle := &hs2.TSessionHandle{SessionId: &hs2.THandleIdentifier{}}
	return &hs2.TOpenSessionResp{Status: m.record("open"), ServerProtocolVersion: protocol, SessionHandle: handle}, nil
}

func (m *mock) CloseSession(context.Context, *hs2.TCloseSessionReq) (*hs2.TCloseSessionResp, error) {
	return &hs2.TCloseSessionResp{Status: m.record("end")}, nil
}

func (m *mock) GetInfo(context.Context, *hs2.TGetInfoReq) (*hs2.TGetInfoResp, error) {
	response := &hs2.TGetInfoResp{Status: &hs2.TStatus{}, InfoValue: &hs2.TGetInfoValue{StringValue: thrift.StringPtr("Impala")}}
	m.locked(func() {
		if m.expired {
			response.Status = failure("Client session expired")
		}
	})
	return response, nil
}

func (m *mock) ExecuteStatement(_ context.Context, request *hs2.TExecuteStatementReq) (*hs2.TExecuteStatementResp, error) {
	m.locked(func() { m.statement, m.fetches = request, 0 })
	status := m.record("execute")
	if m.onExecute != nil {
		status = m.onExecute()
	}
	return &hs2.TExecuteStatementResp{Status: status, OperationHandle: &hs2.TOperationHandle{OperationId: &hs2.THandleIdentifier{}}}, nil
}

func (m *mock) GetResultSetMetadata(context.Context, *hs2.TGetResultSetMetadataReq) (*hs2.TGetResultSetMetadataResp, error) {
	bigint := &hs2.TTypeDesc{Types: []*hs2.TTypeEntry{{PrimitiveEntry: &hs2.TPrimitiveTypeEntry{Type: hs2.TTypeId_BIGINT_TYPE}}}}
	return &hs2.TGetResultSetMetadataResp{Status: &hs2.TStatus{}, Schema: &hs2.TTableSchema{Columns: []*hs2.TColumnDesc{{TypeDesc: bigint}}}}, nil
}

func (m *mock) FetchResults(context.Context, *hs2.TFetchResultsReq) (*hs2.TFetchResultsResp, error) {
	var n int
	m.locked(func() { n, m.fetches = m.fetches, m.fetches+1 })
	if m.fetch == nil {
		return rowsOf(false, 1), nil
	}
	return m.fetch(n), nil
}

func (m *mock) CancelOperation(context.Context, *hs2.TCancelOperationReq) (*hs2.TCancelOperationResp, error) {
	return &hs2.TCancelOperationResp{Status: m.record("cancel")}, nil
}

func (m *mock) CloseOperation(context.Context, *hs2.TCloseOperationReq) (*hs2.TCloseOperationResp, error) {
	return &hs2.TCloseOperationResp{Status: m.record("close")}, nil
}
