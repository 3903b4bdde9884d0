"""Export, and the runtime that needs only numpy."""
