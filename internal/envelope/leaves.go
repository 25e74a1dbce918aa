package envelope

// Leaves returns the errors in err's tree that wrap no other. In a tree that is
// too large to walk, those at which the walk ends count too.
func Leaves(err error) (leaves []error) {
	for steps, todo := maxSteps, []error{err}; len(todo) > 0; steps-- {
		if steps == 0 {
			return append(leaves, todo...)
		}
		causes := causesOf(todo[0])
		if len(causes) == 0 {
			leaves = append(leaves, todo[0])
		}
		todo = append(todo[1:], causes...)
	}
	return leaves
}
