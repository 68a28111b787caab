package main

import (
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/reports"
)

// In both of these, the ends of the time range have milliseconds. With an end in whole seconds, ClickHouse can miss the
// rows of the last second.
var (
	pageBounds      = reports.Bounds{Since: "now64() - INTERVAL 30 DAY", Until: "now64()"}
	dashboardBounds = reports.Bounds{
		Since:  "toDateTime64($__fromTime, 3)",
		Until:  "toDateTime64($__toTime, 3)",
		Tenant: "(${tenant:sqlstring} = '' OR tenant = ${tenant:sqlstring})",
	}
)

const (
	// The dashboard's panels are laid out in rows. Grafana's grid is 24 units wide.
	panelsPerRow = 2
	panelWidth   = 24 / panelsPerRow
	panelHeight  = 9
	// tableFormat is the value of "format" with which Grafana's ClickHouse data source returns a table.
	tableFormat = 1
	// maxPanelRows limits the rows of each table on the dashboard.
	maxPanelRows = 100
)

// queriesPage returns docs/queries.md, which shows the SQL of every report.
func queriesPage() []byte {
	var page strings.Builder
	page.WriteString(`# Queries

<!-- Generated from internal/domain/reports/sql by go generate ./schemas. -->

` + "`remit report NAME`" + ` and the console run these on the [views](views.md). As they stand here they cover the last 30 days, and
can be pasted into ` + "`remit query`" + ` or any ClickHouse client.
`)
	for _, report := range reports.All {
		fmt.Fprintf(&page, "\n## %s\n\n`%s`. %s\n\n```sql\n%s\n```\n",
			report.Title, report.Name, report.Description, report.SQL(pageBounds))
	}
	return []byte(page.String())
}

// dashboard returns a Grafana dashboard for Grafana's own ClickHouse data source: two charts of the hourly report, and
// a table for each of the others.
func dashboard() object {
	source := object{"type": "grafana-clickhouse-datasource", "uid": "${source}"}
	var panels []object
	addPanel := func(kind, title, description, query string) {
		row, column := len(panels)/panelsPerRow, len(panels)%panelsPerRow
		panels = append(panels, object{
			"id": len(panels) + 1, "type": kind, "title": title, "description": description, "datasource": source,
			"gridPos": object{"x": column * panelWidth, "y": row * panelHeight, "w": panelWidth, "h": panelHeight},
			"targets": []object{{"refId": "A", "datasource": source, "editorType": "sql", "format": tableFormat, "rawSql": query}},
		})
	}
	hourly, _ := reports.Find("cost-by-hour")
	fromHourly := " FROM (" + hourly.SQL(dashboardBounds) + ") ORDER BY hour"
	addPanel("timeseries", "Cost", "Dollars an hour.", "SELECT hour, model_cost_usd, tool_cost_usd"+fromHourly)
	addPanel("timeseries", "Decisions", "Calls an hour.", "SELECT hour, allowed, denied, pending"+fromHourly)
	for _, report := range reports.All {
		if report != hourly {
			addPanel("table", report.Title, report.Description, fmt.Sprintf("%s\nLIMIT %d", report.SQL(dashboardBounds), maxPanelRows))
		}
	}
	return object{
		"uid": "remit", "title": "Remit", "schemaVersion": 39, "timezone": "utc",
		"time":   object{"from": "now-7d", "to": "now"},
		"panels": panels,
		"templating": object{"list": []object{
			{"name": "source", "label": "ClickHouse", "type": "datasource", "query": source["type"]},
			{"name": "tenant", "label": "Tenant", "type": "textbox", "query": ""},
		}},
	}
}
