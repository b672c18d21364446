"""Changes what sites run: apply, rollout, changeover, rollback and withdrawal."""
