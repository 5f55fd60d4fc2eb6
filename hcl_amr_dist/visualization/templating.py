"""Rendering of the HTML templates in the package data."""


def render_template(package_name: str, template_name: str, **context: object) -> str:
    """Render a Jinja2 template of `package_name`. Values are HTML-escaped unless marked `safe`."""
    import jinja2  # Imported lazily: drawing an SVG does not need it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package_name, package_path=""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template_name).render(context)
