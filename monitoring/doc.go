// Package monitoring has no code. Its tests check the alerts, the dashboard and the scrape
// configuration in this directory against real servers.
package monitoring
