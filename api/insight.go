package api

func (s server) insightRoutes() []route { return nil }
