"""The programs behind the bundle's launchers. In the bundle, this is `inspkg_launchers`."""
