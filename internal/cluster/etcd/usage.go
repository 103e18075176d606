package etcd

import "context"

// Usage is what one member says of its database.
type Usage struct {
	Size   int64    `json:"dbSize,string"`
	InUse  int64    `json:"dbSizeInUse,string"` // the rest is freed by defragmenting
	Quota  int64    `json:"dbSizeQuota,string"` // 0 before etcd 3.6
	Leader ID       `json:"leader,string"`
	Errors []string `json:"errors"` // the whole group's alarms among them
}

// Usage works without a quorum.
func (c *Client) Usage(ctx context.Context) (Usage, error) {
	return call[Usage](ctx, c, "maintenance/status", request{})
}
