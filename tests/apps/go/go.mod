module shop

go 1.26.0

// Each release of the SDK is built against these drivers, so that they are compiled once.
require (
	github.com/dbos-inc/dbos-transact-golang v1.9.0
	github.com/jackc/pgx/v5 v5.13.0
	modernc.org/sqlite v1.62.0
)
