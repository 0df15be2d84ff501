"""Other servers' protocols, as thin skins on the core. docs/other-servers.md describes them."""
