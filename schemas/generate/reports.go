package main

import (
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/reports"
)

// queriesPage, like the dashboard, gives bounds with milliseconds. Below one in whole seconds, ClickHouse can miss the rows of the last second.
func queriesPage() []byte {
	var page strings.Builder
	page.WriteString(`# Queries

<!-- Generated from internal/domain/reports/sql by go generate ./schemas. -->

` + "`remit report NAME`" + ` and the console run these on the [views](views.md). As they stand here they cover the last 30 days, and
can be pasted into ` + "`remit query`" + ` or any ClickHouse client.
`)
	for _, report := range reports.All {
		fmt.Fprintf(&page, "\n## %s\n\n`%s`. %s\n\n```sql\n%s\n```\n",
			report.Title, report.Name, report.Description, report.SQL(reports.Bounds{Since: "now64() - INTERVAL 30 DAY", Until: "now64()"}))
	}
	return []byte(page.String())
}

// dashboard is for Grafana's own ClickHouse data source, whose format 1 is a table.
func dashboard() object {
	source := object{"type": "grafana-clickhouse-datasource", "uid": "${source}"}
	bounds := reports.Bounds{Since: "toDateTime64($__fromTime, 3)", Until: "toDateTime64($__toTime, 3)", Tenant: "(${tenant:sqlstring} = '' OR tenant = ${tenant:sqlstring})"}
	var panels []object
	add := func(kind, title, description, query string) {
		panels = append(panels, object{
			"id": len(panels) + 1, "type": kind, "title": title, "description": description, "datasource": source,
			"gridPos": object{"x": len(panels) % 2 * 12, "y": len(panels) / 2 * 9, "w": 12, "h": 9},
			"targets": []object{{"refId": "A", "datasource": source, "editorType": "sql", "format": 1, "rawSql": query}},
		})
	}
	hourly, _ := reports.Find("cost-by-hour")
	add("timeseries", "Cost", "Dollars an hour.", "SELECT hour, model_cost_usd, tool_cost_usd FROM ("+hourly.SQL(bounds)+") ORDER BY hour")
	add("timeseries", "Decisions", "Calls an hour.", "SELECT hour, allowed, denied, pending FROM ("+hourly.SQL(bounds)+") ORDER BY hour")
	for _, report := range reports.All {
		if report != hourly {
			add("table", report.Title, report.Description, report.SQL(bounds)+"\nLIMIT 100")
		}
	}
	return object{
		"uid": "remit", "title": "Remit", "schemaVersion": 39, "timezone": "utc", "time": object{"from": "now-7d", "to": "now"}, "panels": panels,
		"templating": object{"list": []object{
			{"name": "source", "label": "ClickHouse", "type": "datasource", "query": source["type"]},
			{"name": "tenant", "label": "Tenant", "type": "textbox", "query": ""},
		}},
	}
}
