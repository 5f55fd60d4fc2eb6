# Stage 4 of builtin:en: stage 3 again, on another sample of the variants.
extends: 3-mixed.yaml
name: builtin-en-4-mixed
model: {pretrained: 'models:/builtin-en-3-mixed/1'}
training: {seed: 4}
