package addons

func init() {
	register(Definition{
		Name: "node_problem_detector",
		Doc:  "turns faults of the kernel and of services into Node conditions and events", Portable: true,
		imagePrefix: "registry.k8s.io/node-problem-detector/node-problem-detector:",
	})
}
