"""One module a subcommand, each with ``add_to``. They import late, so that help comes at once."""
