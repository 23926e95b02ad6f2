"""The egxla command."""
