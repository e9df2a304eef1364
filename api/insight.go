package api

import (
	"net/http"

	"lasso/internal/audience"
)

func (s server) insightRoutes() []route {
	portraits := audience.NewPortraits(s.Audience)
	return []route{
		{http.MethodPost, datasetPath + "/overlap", scopeCount, asking(s.Audience.Overlap),
			doc{name: "overlap", summary: "Count what each pair of audiences has in common", body: "audiences!" + queryKeys, answer: audience.Overlap{}}},
		{http.MethodPost, datasetPath + "/portrait", scopeCount, asking(portraits.Portrait),
			doc{name: "portrait", summary: "Spread an audience over many tags", body: "where! baseline tags tag_edges limit" + queryKeys, answer: audience.Portrait{}}},
		{http.MethodPost, datasetPath + "/insights", scopeCount, asking(portraits.Insights),
			doc{name: "insights", summary: "Find the values that most set an audience apart", body: "where! baseline tags tag_edges limit min_support include_used" + queryKeys, answer: audience.Insights{}}},
		{http.MethodPost, datasetPath + "/why", scopeRead, asking(s.Audience.Why),
			doc{name: "why", summary: "Show why one profile is in or out of an audience", body: "id! where!" + queryKeys, answer: audience.Why{}, audit: true}},
	}
}
