package spec_test

import "testing"

func TestAChartBlockIsRefusedWithItsFix(t *testing.T) {
	const remote = "name = \"shop\"\nversion = \"1.0.0\"\n"
	for settings, want := range map[string]string{
		``:                             "names no chart",
		`path = "nowhere"`:             "the chart cannot be read",
		remote + `path = "shop"`:       "has both path and name",
		remote:                         "needs repository",
		remote + `repository = "shop"`: "is not a chart repository",
		`version = "~1.0"`:             "is not one exact version",
		remote + `repository = "https://ann:pw@charts.test"`:                       "SLIPWAY_CHART_LOGIN_charts_test",
		"path = \"shop\"\nnamespace_labels = { a = \"b\" }":                        "set create_namespace = true",
		"path = \"shop\"\nvalues_files = [\"list.yaml\"]":                          "list.yaml is not a map of values",
		"path = \"shop\"\n}\nchart \"b\" {\npath = \"shop\"\nrelease_name = \"a\"": "the release default/a",
	} {
		refused(t, files{
			"main.hcl": "chart \"a\" {\n" + settings + "\n}", "list.yaml": "- a",
			"shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
		}, want)
	}
}
