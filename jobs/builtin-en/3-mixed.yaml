# Stage 3 of builtin:en: stage 2 again, on another sample of the variants.
extends: 2-mixed.yaml
name: builtin-en-3-mixed
model: {pretrained: 'models:/builtin-en-2-mixed/1'}
training: {seed: 3}
