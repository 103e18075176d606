// Package nodepb holds the messages and services of a machine's node port, generated from api/node.
package nodepb

// Port is where a machine listens unless told otherwise.
const Port = 9000

// ManagerName is the TLS name under which a manager presents the cluster's certificate in place of its node key's.
const ManagerName = "manager.slipway.internal"

// ProgressHeader asks Init for log messages before the result, which Constellation's client would refuse.
const ProgressHeader = "slipway-progress"
