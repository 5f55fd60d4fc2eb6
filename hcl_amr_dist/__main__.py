"""`python -m hcl_amr_dist`, with which a submitted job runs its uploaded copy of the package."""

from hcl_amr_dist.cli import main

if __name__ == "__main__":
    main()
