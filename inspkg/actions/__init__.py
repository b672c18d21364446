"""The pages of `inspkg console` that sign with the person's own key. `inspkg serve` has none.

A page first shows what an action will do. Its form repeats what was shown, and the action refuses
if that is no longer true. The action itself is a job, which calls the same workflow as a command.
"""
