"""Times sluice beside its peers. See README.md."""
