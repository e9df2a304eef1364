package api

func (s server) segmentRoutes() []route { return nil }
